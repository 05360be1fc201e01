package average

import (
	"context"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/strategy/local"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Global is the coordinator's model, for every strategy under which sites train locally.
type Global struct {
	Weights []float32 `json:"weights"`
	Server  server    `json:"server"`

	delta []float32 // reused between rounds
}

// Start sets the first weights: the given ones, a trainer's, or random ones.
func (g *Global) Start(_ context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	j, members := a.Job, a.Census.Inside()
	if err := j.CheckFilled(members); err != nil {
		return err
	}
	trainers := len(a.Census.TrainingSites())
	if key, count := j.Strategy.Unfilled(members); key != "" {
		a.Warn("%s is %d, but the job starts with %d sites; until more join, all train in every round", key, count, members)
	} else if key, count := j.Strategy.Unfilled(trainers); key != "" && j.Coalition == nil {
		a.Warn("%s is %d, but only %d sites have training rows, so no more than those train at once", key, count, trainers)
	}
	if g.Weights = a.First; from != nil {
		g.Weights = slices.Clone(from.Weights)
	} else if a.First == nil {
		g.Weights = a.Design.FirstWeights(r.Random("first weights"))
	}
	return nil
}

// Regroup has nothing to do: each round takes its sites from the census.
func (g *Global) Regroup(context.Context, *fed.Round, *plan.Plan) error { return nil }

// Snapshot returns the current model. The next Step changes it.
func (g *Global) Snapshot() plan.Snapshot { return plan.Snapshot{Weights: g.Weights} }

// Zeros returns a vector in which to add up deltas. It is valid until the next call.
func (g *Global) Zeros() []float32 {
	if g.delta == nil {
		g.delta = make([]float32, len(g.Weights))
	}
	clear(g.delta)
	return g.delta
}

// Follow has the server optimizer move the weights by a round's delta.
func (g *Global) Follow(r *fed.Round, p *plan.Plan, delta []float32) error {
	// Buffers are running statistics: there is no gradient to follow, only their mean to take.
	parameters := p.Design.Layout().Parameters
	g.Server.step(&p.Job.Strategy.Server, g.Weights[:parameters], delta[:parameters])
	kernel.AddScaled(g.Weights[parameters:], delta[parameters:], 1)
	return g.CheckFinite(r, p.Job)
}

// CheckFinite follows every change to the weights.
func (g *Global) CheckFinite(r *fed.Round, j *job.Job) error {
	if !kernel.Finite(g.Weights) {
		return fmt.Errorf("training diverged in round %d; %s", r.Number, local.Hint(j, &j.Local))
	}
	return nil
}
