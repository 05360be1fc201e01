// Package strategy turns a job into one fed.Strategy: its first Step agrees the
// plan, and each later one is a round of the job's strategy, followed by scoring
// and the stop rules, which are the same for all.
package strategy

import (
	"context"
	"errors"
	"time"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/strategy/stats"
	"github.com/consort-fl/consort/internal/trainer"
	"github.com/consort-fl/consort/internal/value"
)

// Options are what a job needs from whoever runs it.
type Options struct {
	From *model.Model // the model to start from; see Inherit
	// Central, if set, reads rows that are scored here and not at a site. It returns nil for a split that has none.
	Central  func(ctx context.Context, split data.Split, schema *data.Schema) (*data.Table, error)
	Threads  int           // for scoring them
	Dial     shard.Dial    // likewise
	Trainer  *trainer.Pool // likewise, in the place of Central
	Shards   shard.Cluster
	Policy   *Policy  // if the job has no fixed level of pruning; see LoadAgent
	Classes  []string // that the model must have, though no site may train on them
	Warnings []string // to report with the job's own
}

// Job is a whole job as one fed.Strategy.
type Job struct {
	job     *job.Job
	options Options
	state   state

	plan      *plan.Plan
	central   map[data.Split][]plan.Rows
	stepEnded time.Time
}

type state struct {
	Learner      learner                 `json:"learner"`
	Stopping     stopping                `json:"stopping"`
	Scoring      *scoring                `json:"scoring,omitempty"`
	Trained      *trained                `json:"trained,omitempty"`
	Updates      int64                   `json:"updates"`
	TrainSeconds float64                 `json:"train_seconds"`
	Warnings     []string                `json:"warnings"`
	Summary      *run.Summary            `json:"summary"`                 // once the job is done; without its sites
	SiteScores   map[string]run.Scores   `json:"site_scores"`             // likewise
	SiteSpending map[string]*run.Privacy `json:"site_spending,omitempty"` // likewise
	Gathered     *plan.Snapshot          `json:"gathered,omitempty"`      // likewise, from shards
	Worth        *value.Worth            `json:"worth,omitempty"`         // likewise, in a valuation
	Stats        *run.Stats              `json:"stats,omitempty"`         // in place of all else, if the job only describes its sites
}

// trained is a round whose masked sum is committed, and that is yet to be scored. A second try
// at that sum would need the very same sites, so a site that is lost in the scoring must not cause one.
type trained struct {
	Progress plan.Progress `json:"progress"`
	Reason   string        `json:"reason"`
}

// New returns a job at its start.
func New(j *job.Job, options Options) *Job {
	l := learners[learnerOf(j)].new()
	if l, ok := l.(sharded); ok {
		l.Attach(options.Shards)
	}
	if l, ok := l.(steered); ok {
		l.Obey(options.Policy)
	}
	return &Job{job: j, options: options, state: state{Learner: l}}
}

// State implements fed.Strategy.
func (s *Job) State() any { return &s.state }

// Step implements fed.Strategy.
func (s *Job) Step(ctx context.Context, r *fed.Round) (done bool, err error) {
	if s.job.Stats != nil {
		s.state.Stats, err = stats.Gather(ctx, r, s.job, s.options.Warnings)
		return err == nil, err
	}
	if r.Number == 0 {
		done, err = s.start(ctx, r)
	} else {
		done, err = s.goOn(ctx, r)
	}
	if err != nil {
		return false, err
	}
	return done, s.plan.KeepCounts(r)
}

func (s *Job) goOn(ctx context.Context, r *fed.Round) (done bool, err error) {
	if s.plan == nil { // after a restart
		p, err := plan.Resume(r, s.job)
		if err == nil {
			err = s.adopt(ctx, p)
		}
		if err != nil {
			return false, err
		}
	}
	if s.stepEnded.IsZero() {
		s.stepEnded = time.Now()
	}
	if t := s.state.Trained; t != nil {
		s.state.TrainSeconds += time.Since(s.stepEnded).Seconds() // its checkpoint
		defer func() { s.stepEnded = time.Now() }()
		s.state.Trained = nil
		return s.endRound(ctx, r, &t.Progress, t.Reason)
	}
	for {
		progress, done, err := s.train(ctx, r)
		if done || err != nil || s.state.Trained != nil {
			return done, err
		}
		switch commits, err := s.mayCommit(ctx, r); {
		case err != nil, commits && progress.EndsRound():
			return false, err
		case commits:
			r.Pause()
			r.Tell(run.Partway{Round: r.Number, Share: float64(progress.Stretch.Done) / float64(progress.Stretch.Of), Loss: s.state.Stopping.SmoothedLoss})
			return false, nil
		case progress.EndsRound():
			r.Next()
		}
	}
}

// train runs one of the learner's Steps.
func (s *Job) train(ctx context.Context, r *fed.Round) (progress plan.Progress, done bool, err error) {
	if err = s.regroup(ctx, r); err == nil && !s.plan.CanTrain(r) {
		err = plan.ErrSpent
	} else if err == nil {
		progress, err = s.state.Learner.Step(ctx, r, s.plan)
	}
	if errors.Is(err, plan.ErrSpent) {
		progress = plan.Progress{Done: run.ByPrivacy}
	} else if err != nil {
		return progress, false, err
	}
	// Counting from the end of the last one takes in its checkpoint, and leaves out its scoring.
	s.state.TrainSeconds += time.Since(s.stepEnded).Seconds()
	defer func() { s.stepEnded = time.Now() }()
	s.state.Updates += int64(progress.Updates)
	s.state.Stopping.observeTraining(&progress)
	reason := s.state.Stopping.exhausted(&s.job.Stop, r, s.state.Updates, &progress)
	if reason == "" && !s.plan.CanTrain(r) {
		reason = run.ByPrivacy
	}
	isScored := reason != "" || r.Number%s.job.Evaluate.Every == 0 && !s.job.IsPrivate()
	if isScored && s.job.IsMasked() && s.job.Descends() && s.plan.Census.Scorers() != nil {
		s.state.Trained = &trained{progress, reason}
		r.Pause()
	} else if reason != "" || progress.EndsRound() {
		done, err = s.endRound(ctx, r, &progress, reason)
	}
	return progress, done, err
}

func (s *Job) regroup(ctx context.Context, r *fed.Round) error {
	changed, news, err := s.plan.Regroup(ctx, r)
	for _, line := range news {
		s.warn(r, line)
	}
	if err != nil || !changed {
		return err
	}
	s.state.Stopping.Best, s.state.Scoring = best{}, nil // those scores are of other rows
	scoreOp(s.job, nil).Cancel(r)
	return s.state.Learner.Regroup(ctx, r, s.plan)
}

func (s *Job) warn(r *fed.Round, warning string) {
	s.state.Warnings = append(s.state.Warnings, warning)
	r.Tell(fed.Warning(warning))
}

// endRound scores the model when that is due, applies the stop rules, and records the round.
// reason is the rule that ends the job without a look at any score, or "".
func (s *Job) endRound(ctx context.Context, r *fed.Round, progress *plan.Progress, reason string) (done bool, err error) {
	record := run.Record{Round: r.Number, Staleness: progress.Staleness, Prune: progress.Prune}
	if record.Train = progress.Metrics.Values(); !s.job.HasTrainer() && !s.job.IsPrivate() {
		record.Train[job.Loss] = progress.Loss
	}
	var scores *scores
	switch _, waitsForNone := s.state.Learner.(unwaiting); {
	case waitsForNone && reason == "":
		scores, err = s.scoreMeanwhile(ctx, r, r.Number%s.job.Evaluate.Every == 0)
	case reason != "":
		s.abandon(r)
		fallthrough
	case r.Number%s.job.Evaluate.Every == 0:
		scores, err = s.score(ctx, r, s.state.Learner.Snapshot(), reason != "")
	}
	if err == nil && scores != nil {
		if record.Scores = withoutCurves(scores.Scores); scores.earlier != nil {
			record.ScoredRound = scores.round
		}
		if err = s.reward(ctx, r, scores, progress.Prune); err == nil {
			reason, err = s.judge(ctx, r, scores, reason)
		}
	}
	if err == nil && reason != "" {
		err = s.finish(ctx, r, reason, scores)
	}
	if record.Totals, record.Privacy = s.totals(r), mostSpent(s.plan.Spent(r)); s.state.Summary != nil {
		record.Privacy = s.state.Summary.Privacy // with its scores
	}
	r.Record(record)
	return reason != "", err
}

func (s *Job) totals(r *fed.Round) run.Totals {
	used := r.Usage()
	return run.Totals{Updates: s.state.Updates, SimulatedSeconds: used.Time.Seconds(), BytesUp: used.BytesUp, BytesDown: used.BytesDown}
}
