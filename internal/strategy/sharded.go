package strategy

import (
	"context"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// sharded is a learner whose model is too large to travel with a task or to be saved with every round.
// It lies on shards, and the learner's Snapshot only points there. Its Step may be a part of a round.
type sharded interface {
	learner
	Attach(cluster shard.Cluster)
	// Check counts the shards' traffic, and fails if one is lost.
	Check(ctx context.Context, r *fed.Round) error
	// Checkpoint saves the shards if that is due. Until it has, the runtime's Step must go on.
	Checkpoint(ctx context.Context, r *fed.Round, p *plan.Plan) (saved bool, err error)
	Fetch(ctx context.Context, p *plan.Plan) (plan.Snapshot, error)
	// Serve replaces the model by one that Fetch has given.
	Serve(ctx context.Context, r *fed.Round, p *plan.Plan, earlier plan.Snapshot) error
	// Drop follows the last Fetch.
	Drop(r *fed.Round, p *plan.Plan)
	describer
}

// mayCommit reports whether the state is a whole checkpoint.
func (s *Job) mayCommit(ctx context.Context, r *fed.Round) (bool, error) {
	if l, ok := s.state.Learner.(sharded); ok {
		return l.Checkpoint(ctx, r, s.plan)
	}
	return true, nil
}

// copyModel returns the model in a form that later training cannot change.
func (s *Job) copyModel(ctx context.Context) (plan.Snapshot, error) {
	if l, ok := s.state.Learner.(sharded); ok {
		return l.Fetch(ctx, s.plan)
	}
	return s.state.Learner.Snapshot().Clone(), nil
}

// gatherResult moves the job's result from the shards into its state.
func (s *Job) gatherResult(ctx context.Context, r *fed.Round) error {
	l, ok := s.state.Learner.(sharded)
	if !ok {
		return nil
	}
	result, best := s.kept(), &s.state.Stopping.Best
	if !best.Known {
		var err error
		if result, err = l.Fetch(ctx, s.plan); err != nil {
			return err
		}
	}
	s.state.Gathered, best.Parameters = &result, plan.Snapshot{}
	l.Drop(r, s.plan)
	return nil
}

// connect lets a model that is on shards pull its weights. done must follow.
func connect(ctx context.Context, j *job.Job, m *model.Model, snapshot *plan.Snapshot, dial shard.Dial, site string) (done func(), err error) {
	if j.Strategy.Type != job.ParameterServer {
		return func() {}, m.Check()
	}
	links := &shard.Links{Layout: shard.LayoutOf(j), Generation: snapshot.Generation, Outputs: m.Schema.Outputs()}
	m.Pull = links.Pull
	return links.Close, links.Connect(ctx, dial, site)
}
