package strategy

import (
	"context"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/strategy/prune"
)

// Policy chooses the level of pruning in each round.
type Policy = prune.Policy

// steered is a learner that may leave a choice to a policy, which is rewarded by each model's scores.
type steered interface {
	learner
	Obey(policy *Policy)
	IsRewarded() bool
	Observe(r *fed.Round, p *plan.Plan, validation *metric.Report, round *run.PrunedRound) error
	describer
}

// LoadAgent reads the pruning agent that a job names, if any, and makes the job agree with it.
func LoadAgent(j *job.Job) (policy *Policy, file []byte, err error) {
	if j.Agent() == "" {
		return nil, nil, nil
	}
	agent, file, err := prune.LoadAgent(j.Agent())
	if err != nil {
		return nil, nil, j.Errorf("prune.agent", "%v", err)
	}
	return agent.Policy(), file, j.InheritPruning(agent.Pruning)
}

// ParseAgent is LoadAgent for the file's content.
func ParseAgent(j *job.Job, file []byte) (*Policy, error) {
	if j.Agent() == "" {
		return nil, nil
	}
	agent, err := prune.ParseAgent(file)
	if err != nil {
		return nil, j.Errorf("prune.agent", "%v", err)
	}
	return agent.Policy(), j.InheritPruning(agent.Pruning)
}

// AgentPath is the file that a job's agent is read from.
func AgentPath(j *job.Job) string { return prune.AgentIn(j.Agent()) }

// reward shows a policy the scores of the current model. round is nil for the first one, which it scores itself.
func (s *Job) reward(ctx context.Context, r *fed.Round, scores *scores, round *run.PrunedRound) (err error) {
	l, ok := s.state.Learner.(steered)
	if !ok || !l.IsRewarded() {
		return nil
	}
	if round == nil {
		if scores, err = s.score(ctx, r, l.Snapshot(), false); err != nil {
			return err
		}
	}
	if r.Number == 1 && s.job.Agent() != "" && s.state.Stopping.meetsTarget(&s.job.Stop, scores.Validation) {
		s.warn(r, "the first round has reached stop.target, so the pruning agent had little to choose; set a harder one")
	}
	return l.Observe(r, s.plan, scores.Validation, round)
}
