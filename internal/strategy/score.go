package strategy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/strategy/local"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/trainer"
)

var scoredSplits = []data.Split{data.Validation, data.Test}

// splitStats is the summand of scoring.
type splitStats struct {
	Validation metric.Stats `json:"validation"`
	Test       metric.Stats `json:"test"`
}

func (s *splitStats) report(spec *metric.Spec) run.Scores {
	return run.Scores{Validation: spec.Report(&s.Validation), Test: spec.Report(&s.Test)}
}

// metricsOf is what a job reports: the metrics that it lists, and any that it aims at.
func metricsOf(j *job.Job, design *model.Design) *metric.Spec {
	names := j.MetricsFor(design.Schema.Task())
	if len(j.Evaluate.Metrics) > 0 {
		names = slices.AppendSeq(slices.Clone(j.Evaluate.Metrics), maps.Keys(j.Stop.Target))
	}
	spec := design.Metrics(names)
	spec.Dense = j.IsMasked()
	return spec
}

func scoreRows(ctx context.Context, j *job.Job, m *model.Model, rows map[data.Split][]plan.Rows, threads int) (*splitStats, error) {
	spec := metricsOf(j, m.Design)
	out := &splitStats{Validation: *spec.NewStats(), Test: *spec.NewStats()}
	for i, stats := range []*metric.Stats{&out.Validation, &out.Test} {
		for _, part := range rows[scoredSplits[i]] {
			var err error
			if m.Cache = part.Cache; part.Stream != nil {
				err = m.ScoreStream(ctx, part.Stream, spec, stats)
			} else {
				err = m.Score(ctx, part.Encoded, part.Index, threads, spec, stats)
			}
			if errors.Is(err, model.ErrOverflow) {
				return nil, fmt.Errorf("training diverged: %w; %s", err, local.Hint(j, &j.Local))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

// scoreOp measures a model on a site's validation and test rows.
func scoreOp(j *job.Job, dial shard.Dial) *fed.Op[plan.Snapshot, splitStats] {
	sends := "the model's errors on the held-out rows, as sums and as counts per class, prediction and size of error"
	if j.HasTrainer() {
		sends = "the metrics that the trainer reports on the held-out rows, and their number"
	}
	if j.Strategy.Type == job.ParameterServer {
		sends += "; and to the shards, the keys of the features that those rows hold"
	}
	return &fed.Op[plan.Snapshot, splitStats]{
		Name: "score", Scores: true, Sends: sends,
		Run: func(ctx context.Context, call *fed.Call, in *plan.Snapshot) (*splitStats, error) {
			site, err := plan.At(call)
			if err != nil {
				return nil, err
			}
			m, err := site.Model(call, in)
			if err != nil {
				return nil, err
			}
			done, err := connect(ctx, call.Job, m, in, dial, call.Site)
			if err != nil {
				return nil, err
			}
			defer done()
			var out *splitStats
			if m.HasTrainer() {
				out, err = scoreByTrainer(ctx, call.Job, m, call.Trainer(), call.Site, call.Round)
			} else {
				out, err = scoreRows(ctx, call.Job, m, site.WithCaches(call), call.Threads)
			}
			if err == nil && j.IsMasked() {
				err = call.Keep(func() any {
					return run.OwnScores{Round: call.Round, Scores: withoutCurves(out.report(metricsOf(j, m.Design)))}
				})
			}
			return out, err
		},
		Check: func(_ *plan.Snapshot, out *splitStats) error {
			return errors.Join(out.Validation.Check(), out.Test.Check())
		},
	}
}

// shown is what a summary tells of a model's scores.
type shown struct {
	run.Scores
	Unscored []string `json:"unscored,omitempty"` // the sites that did not answer
	Hopeless bool     `json:"hopeless,omitempty"` // far worse than ignoring the inputs
	Noised   bool     `json:"noised,omitempty"`
}

// scores are one model's metrics on the pooled rows.
type scores struct {
	shown
	round          int
	earlier        *plan.Snapshot // that round's model, if training has gone on since
	validation     *metric.Stats
	validationLoss float64
	sites          map[string]run.Scores // only if asked for; external sites too
}

func (s *Job) scoreCentrally(ctx context.Context, r *fed.Round, parameters plan.Snapshot) (*splitStats, error) {
	m, err := s.plan.Model(r, parameters)
	if err != nil {
		return nil, err
	}
	if len(s.central) > 0 {
		done, err := connect(ctx, s.job, m, &parameters, s.options.Dial, shard.Self)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	var total *splitStats
	if m.HasTrainer() {
		total, err = scoreByTrainer(ctx, s.job, m, s.options.Trainer, trainer.Central, r.Number)
	} else {
		total, err = scoreRows(ctx, s.job, m, s.central, s.options.Threads)
	}
	if err != nil {
		return nil, fmt.Errorf("round %d: %w", r.Number, err)
	}
	return total, nil
}

func (s *Job) checkScoredRows(site string, part *splitStats) error {
	return s.plan.Census.CheckScored(site, part.Validation.Rows, part.Test.Rows)
}

func (s *Job) scoreEverywhere(ctx context.Context, r *fed.Round, parameters plan.Snapshot, bySite bool) (*scores, error) {
	total, err := s.scoreCentrally(ctx, r, parameters)
	if err != nil {
		return nil, err
	}
	if s.job.IsPrivate() {
		return s.scoreNoisily(ctx, r, parameters, s.summarise(total, r.Number), bySite)
	}
	op, spec := scoreOp(s.job, nil).Expecting(s.checkScoredRows), metricsOf(s.job, s.plan.Design)
	sites := map[string]run.Scores{}
	show := func(site string, part *splitStats) {
		if sites[site] = (run.Scores{}); bySite && !s.job.IsMasked() {
			sites[site] = withoutCurves(part.report(spec))
		}
	}
	if bySite {
		leftOut := &splitStats{Validation: *spec.NewStats(), Test: *spec.NewStats()}
		if _, err := op.SumEach(ctx, r, s.plan.Census.Externals(), &parameters, leftOut, show); err != nil {
			return nil, err
		}
	}
	if _, err := op.SumEach(ctx, r, s.plan.Census.Scorers(), &parameters, total, show); err != nil {
		return nil, err
	}
	result := s.summarise(total, r.Number)
	if result.Unscored = s.unscored(sites); bySite {
		result.sites = sites
	}
	return result, nil
}

func (s *Job) unscored(sites map[string]run.Scores) []string {
	return slices.DeleteFunc(s.plan.Census.Scorers(), func(site string) bool { _, scored := sites[site]; return scored })
}

func (s *Job) summarise(total *splitStats, round int) *scores {
	spec := metricsOf(s.job, s.plan.Design)
	result := &scores{shown: shown{Scores: total.report(spec)}, round: round, validation: &total.Validation, validationLoss: spec.Loss(&total.Validation)}
	for _, stats := range []*metric.Stats{&total.Validation, &total.Test} {
		const enoughRows, farWorse = 20, 1.5
		if constant := spec.ConstantLoss(stats); stats.Rows >= enoughRows && constant > 0 && spec.Loss(stats) > farWorse*constant {
			result.Hopeless = true
		}
	}
	return result
}

// withoutCurves leaves out what is too long for every round or every site.
func withoutCurves(scores run.Scores) run.Scores {
	for _, report := range []**metric.Report{&scores.Validation, &scores.Test} {
		if *report != nil {
			short := **report
			short.Charts, *report = metric.Charts{}, &short
		}
	}
	return scores
}

const (
	whyValidation   = "needs validation rows, since the test split never steers anything; "
	needsValidation = whyValidation + "raise data.holdout.validation, or give a validation file"
)

// score measures a model, which it first puts where the sites can reach it.
func (s *Job) score(ctx context.Context, r *fed.Round, parameters plan.Snapshot, bySite bool) (*scores, error) {
	l, ok := s.state.Learner.(sharded)
	if !ok {
		return s.scoreEverywhere(ctx, r, parameters, bySite)
	}
	if parameters.Sparse != nil {
		if err := l.Serve(ctx, r, s.plan, parameters); err != nil {
			return nil, err
		}
	}
	scores, err := s.scoreEverywhere(ctx, r, l.Snapshot(), bySite)
	if _, isShort := errors.AsType[*fed.QuorumError](err); err == nil || isShort {
		if lost := l.Check(ctx, r); lost != nil { // then that is why the sites have failed
			return nil, lost
		}
	}
	return scores, err
}
