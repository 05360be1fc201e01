package strategy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// finish writes the summary into the state. last is the scores of the last round, if it has any.
func (s *Job) finish(ctx context.Context, r *fed.Round, reason string, last *scores) (err error) {
	stopping := &s.state.Stopping
	s.abandon(r)
	if reason != run.ByTarget && len(s.job.Stop.Target) > 0 && r.Number > 0 {
		s.warn(r, "the run ended before stop.target was reached")
	}
	if stopping.Best.Known && stopping.Best.Round == 0 {
		s.warn(r, "no round lowered the validation loss of model.from, so that model is kept")
	}
	if e, ok := s.state.Learner.(estimator); ok {
		_, warnings := e.Estimates()
		for _, warning := range warnings {
			s.warn(r, warning)
		}
	}
	if l, ok := s.state.Learner.(unwaiting); ok && l.Imbalance(s.plan) != "" {
		s.warn(r, l.Imbalance(s.plan))
	}
	switch {
	case stopping.Best.Shown != nil:
		last = &scores{shown: *stopping.Best.Shown}
	case last == nil || last.sites == nil && !s.job.IsMasked() || stopping.Best.Known && stopping.Best.Round != r.Number:
		if last, err = s.score(ctx, r, s.kept(), true); err != nil {
			return err
		}
	}
	if len(last.Unscored) > 0 {
		s.warn(r, "the scores leave out the rows of these sites, which did not answer: "+fault.List(last.Unscored))
	}
	if last.Hopeless && !s.job.Local.ClassWeight.IsSet() && !s.job.Model.GivesScores(s.Schema().Task()) {
		s.warn(r, "on rows that were held out, the model's loss is far above that of a constant guess: it is overfitted, "+
			"its steps were too large, or those rows differ from the training rows")
	}
	if missed := r.Missed(); len(missed) > 0 {
		var sites []string
		for _, site := range slices.Sorted(maps.Keys(missed)) {
			sites = append(sites, fmt.Sprintf("%s (%d)", site, missed[site]))
		}
		s.warn(r, "rounds went on without these sites' tasks, so their rows count for less: "+fault.List(sites))
	}
	if s.job.Coalition != nil {
		if s.state.Worth, err = s.worth(last.validation); err != nil {
			return err
		}
	}
	if err := s.gatherResult(ctx, r); err != nil {
		return err
	}
	kept, err := s.plan.Model(r, s.kept())
	if err != nil {
		return err
	}
	s.state.SiteScores = last.sites
	s.state.Summary = &run.Summary{
		Format: run.Format, Job: s.job.Name, Task: s.Schema().Task(), Stopped: reason, Rounds: r.Number,
		BestRound: stopping.Best.Round, TrainSeconds: s.state.TrainSeconds, Totals: s.totals(r),
		ModelSHA256: kept.SHA256(), Scores: last.Scores, Warnings: s.state.Warnings,
	}
	if s.job.HasTrainer() {
		s.state.Summary.Metrics = run.WeightedMeans
	} else if last.Noised {
		s.state.Summary.Metrics = run.Noised
	}
	s.state.SiteSpending = s.spentInAll(r)
	s.state.Summary.Privacy = mostSpent(s.state.SiteSpending)
	return nil
}

// kept is the job's result: the best model under patience, or else the last.
func (s *Job) kept() plan.Snapshot {
	if s.state.Gathered != nil {
		return *s.state.Gathered
	}
	if best := &s.state.Stopping.Best; best.Known {
		return best.Parameters
	}
	return s.state.Learner.Snapshot()
}

// Result returns a finished job's summary and model.
func (s *Job) Result(v fed.Values) (*run.Result, error) {
	if s.job.Stats != nil {
		return &run.Result{Stats: s.state.Stats}, nil
	}
	p, err := plan.Resume(v, s.job)
	if err != nil {
		return nil, err
	}
	summary := *s.state.Summary
	summary.Sites = p.Sites()
	for name, scores := range s.state.SiteScores {
		summary.Sites[name].Scores = scores
	}
	for name, spent := range s.state.SiteSpending {
		summary.Sites[name].Privacy = spent
	}
	result := &run.Result{Summary: &summary, Worth: s.state.Worth}
	if e, ok := s.state.Learner.(estimator); ok {
		result.Coefficients, _ = e.Estimates()
	}
	if l, ok := s.state.Learner.(describer); ok {
		l.Describe(s.job, result)
	}
	if from := s.options.From; from != nil && s.job.Stop.Rounds == 0 {
		p.Design.Loss = from.Loss // whatever the strategy would have trained with
	}
	result.Model, err = p.Model(v, s.kept())
	return result, err
}

// Settled returns the job as its run folder records it.
func Settled(j *job.Job, result *run.Result) *job.Job {
	members := 0
	for _, site := range result.Summary.Sites {
		if !site.External {
			members++
		}
	}
	return j.Settled(result.Model.Schema.Rules.Label, result.Summary.Task, members)
}

// ModelHash identifies the model as of the last Step, or is "" if there is none yet.
func (s *Job) ModelHash(v fed.Values) string {
	if s.job.Stats != nil {
		return ""
	}
	return cmp.Or(s.state.Gathered, new(s.state.Learner.Snapshot())).Hash(v)
}

// Schema is what the sites have agreed. It is valid after a Step.
func (s *Job) Schema() *data.Schema { return s.plan.Design.Schema }
