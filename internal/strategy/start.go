package strategy

import (
	"context"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

func (s *Job) start(ctx context.Context, r *fed.Round) (done bool, err error) {
	var frozen *model.Design
	if m := s.options.From; m != nil {
		frozen = m.Design
	}
	agreed, err := plan.Agree(ctx, r, s.job, frozen, s.options.Classes)
	if err != nil {
		return false, err
	}
	if err := s.adopt(ctx, agreed.Plan); err != nil {
		return false, err
	}
	if err := s.checkScoring(agreed); err != nil {
		return false, err
	}
	var from *model.Parameters
	if m := s.options.From; m != nil {
		from = agreed.Design.Adopt(m.Parameters)
	}
	if err := s.state.Learner.Start(ctx, r, agreed, from); err != nil {
		return false, err
	}
	r.Tell(run.Start{Schema: agreed.Design.Schema, Model: agreed.Design.Describe(), Sites: agreed.Sites(), Rounds: agreed.Rounds, Privacy: agreed.DescribePrivacy()})
	for _, warning := range slices.Concat(s.options.Warnings, agreed.Warnings) {
		s.warn(r, warning)
	}
	if s.job.Stop.Rounds == 0 {
		return true, s.finish(ctx, r, run.ByRounds, nil)
	}
	if err := s.reward(ctx, r, nil, nil); err != nil {
		return false, err
	}
	if from != nil && s.job.Stop.Patience > 0 { // the model that it starts from is the one to beat
		scores, err := s.score(ctx, r, s.state.Learner.Snapshot(), false)
		if err != nil {
			return false, err
		}
		return false, s.keepIfBest(ctx, scores)
	}
	return false, nil
}

// adopt takes the plan, and reads the central rows as it says.
func (s *Job) adopt(ctx context.Context, p *plan.Plan) error {
	s.plan, s.central = p, map[data.Split][]plan.Rows{}
	if s.options.Central == nil || p.Design.HasTrainer() {
		return nil
	}
	for _, split := range scoredSplits {
		table, err := s.options.Central(ctx, split, p.Design.Schema)
		if err != nil {
			return err
		}
		if table == nil {
			continue
		}
		encoded, err := p.Design.Schema.Bind(table)
		if err != nil {
			return err
		}
		s.central[split] = []plan.Rows{{Encoded: encoded, Rows: table.All(), Cache: &model.Cache{}}}
	}
	return nil
}

// checkScoring makes sure, before any training, that the stop rules have the rows that they need.
func (s *Job) checkScoring(a *plan.Agreed) error {
	for _, split := range scoredSplits {
		for _, part := range s.central[split] {
			for _, note := range part.Notes() {
				a.Warn("%s", fault.Printable(note))
			}
			if slices.Contains(part.ClassRows(part.Rows), int64(part.Len())) {
				a.Warn("all rows of simulate.%s are of one class; check that it spells its labels as the training rows do", split)
			}
		}
	}
	if s.job.IsPrivate() && s.job.Evaluate.Every > 1 && len(s.central) == 0 {
		a.Warn("evaluate.every has no effect, since under privacy.differential the sites score only the last model")
	}
	if s.job.Simulate.Validation != nil || a.Census.Rows(data.Validation) > 0 {
		return nil
	}
	if s.job.Coalition != nil {
		return noValidationRows(s.job)
	}
	return s.refuseRulesThatValidate()
}

func (s *Job) refuseRulesThatValidate() error {
	needs := needsValidation
	if s.job.HasTrainer() && s.job.Simulate.Train == nil {
		needs = whyValidation + "give a site a validation path, and have its trainer evaluate those rows"
	}
	if s.job.Stop.Patience > 0 {
		return s.job.Errorf("stop.patience", "%s", needs)
	}
	for _, name := range slices.Sorted(maps.Keys(s.job.Stop.Target)) {
		if name != job.TrainLoss {
			return s.job.Errorf("stop.target."+name, "%s", needs)
		}
	}
	return nil
}
