package strategy

import (
	"context"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// stopping is the state of the stop rules. They never see test scores.
type stopping struct {
	HasTrained   bool    `json:"has_trained"`
	Steps        int64   `json:"steps,omitempty"`
	SmoothedLoss float64 `json:"smoothed_loss"`
	Best         best    `json:"best"`
}

// best is the model with the lowest validation loss so far. It is kept only under patience.
type best struct {
	Known      bool          `json:"known"`
	Round      int           `json:"round"` // 0 for the model that the job started from
	Loss       float64       `json:"loss"`
	Parameters plan.Snapshot `json:"parameters"`
	// In a masked job no model is scored twice, since a sum of fewer sites would give the others' scores away.
	Shown *shown `json:"shown,omitempty"`
}

// smoothing is the weight of the newest round, or stretch of one, in the smoothed training loss.
const smoothing = 0.3

func (s *stopping) observeTraining(progress *plan.Progress) {
	loss := progress.Loss
	if reported, ok := progress.Metrics.Values()[job.Loss]; ok {
		loss = reported
	}
	if stretch := progress.Stretch; stretch != nil {
		loss, s.Steps = stretch.Loss, stretch.Steps
	}
	if !s.HasTrained {
		s.SmoothedLoss, s.HasTrained = loss, true
	}
	s.SmoothedLoss += smoothing * (loss - s.SmoothedLoss)
}

// exhausted returns the rule that ends the job without a look at any score, or "".
func (s *stopping) exhausted(rules *job.Stop, r *fed.Round, updates int64, progress *plan.Progress) string {
	switch {
	case s.meetsTarget(rules, nil):
		return run.ByTarget
	case progress.Done != "":
		return progress.Done
	case r.Number >= rules.Rounds && progress.EndsRound():
		return run.ByRounds
	case rules.Updates > 0 && updates >= int64(rules.Updates):
		return run.ByUpdates
	case rules.Time > 0 && r.Usage().Time >= rules.Time:
		return run.ByTime
	}
	return ""
}

// verdict returns the rule that a round's validation scores meet, or "".
func (s *stopping) verdict(rules *job.Stop, scores *scores) string {
	switch {
	case s.meetsTarget(rules, scores.Validation):
		return run.ByTarget
	case s.Best.Known && scores.Validation != nil && scores.round-s.Best.Round >= rules.Patience:
		return run.ByPatience
	}
	return ""
}

// meetsTarget reports whether there are targets, and all are met.
func (s *stopping) meetsTarget(rules *job.Stop, validation *metric.Report) bool {
	for name, goal := range rules.Target {
		value, known, better := s.SmoothedLoss, true, job.Lower
		if name != job.TrainLoss {
			if validation == nil {
				return false
			}
			value, known = validation.Values[name]
			better = job.BetterOf(name)
		}
		if !known || float64(better)*(value-goal) < 0 {
			return false
		}
	}
	return len(rules.Target) > 0 && s.Steps >= rules.MinSteps
}

// judge applies the rules that read scores, and returns the reason to stop.
func (s *Job) judge(ctx context.Context, r *fed.Round, scores *scores, reason string) (string, error) {
	stopping := &s.state.Stopping
	if s.job.HasTrainer() && scores.Validation == nil && s.job.Members.Quorum == 1 { // only its replies show that
		if err := s.refuseRulesThatValidate(); err != nil {
			return "", err
		}
	}
	if err := s.keepIfBest(ctx, scores); err != nil {
		return "", err
	}
	if verdict := stopping.verdict(&s.job.Stop, scores); verdict == run.ByTarget || reason == "" {
		reason = verdict
	}
	if reason == run.ByTarget { // the model that met it is the one to keep
		if stopping.Best = (best{}); scores.round != r.Number {
			stopping.Best = best{Known: true, Round: scores.round, Parameters: *scores.earlier}
		}
	}
	return reason, nil
}

func (s *Job) keepIfBest(ctx context.Context, scores *scores) (err error) {
	kept := &s.state.Stopping.Best
	if s.job.Stop.Patience == 0 || scores.Validation == nil || kept.Known && scores.validationLoss >= kept.Loss {
		return nil
	}
	if *kept = (best{Known: true, Round: scores.round, Loss: scores.validationLoss}); s.job.IsMasked() {
		kept.Shown = &scores.shown
	}
	if scores.earlier != nil {
		kept.Parameters = *scores.earlier
	} else {
		kept.Parameters, err = s.copyModel(ctx)
	}
	return err
}
