package histogram

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/privacy"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// PrivateOps are the sites' half of Private.
var PrivateOps = []fed.Handler{leavesOp}

// Private is boosting under differential privacy (Maddock et al. 2022). Both ends draw each round's splits from the seed.
type Private struct {
	Growth
}

func randomTrees(j *job.Job, design *model.Design, pooled *plan.Pooled) *tree.Random {
	schema := design.Schema
	random := &tree.Random{
		Model: j.Model, Task: schema.Task(), Seed: j.Seed, Outputs: design.Trees().Outputs,
		ClassWeights: pooled.ClassWeights(schema, &j.Local.ClassWeight), Clip: j.Privacy.Differential.Clip,
	}
	bounds := schema.Bounds(j)
	for _, column := range schema.RawColumns() {
		low, high := bounds(column.Name)
		random.Columns = append(random.Columns, tree.Range{Low: low, High: high, Slots: column.Slots()})
	}
	random.Label.Low, random.Label.High = bounds(schema.Rules.Label)
	return random
}

// Start also sets the base scores, unless the job starts from a model.
func (s *Private) Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	s.Model.Base = randomTrees(a.Job, a.Design, a.Pooled).Base()
	return s.Growth.Start(ctx, r, a, from)
}

// Regroup has nothing to do: no scale depends on the members.
func (s *Private) Regroup(context.Context, *fed.Round, *plan.Plan) error { return nil }

// Step takes one sum, of the leaves of one tree per output.
func (s *Private) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (progress plan.Progress, err error) {
	random, sites := randomTrees(p.Job, p.Design, p.Pooled), p.Census.TrainingSites()
	in, total := &leavesRequest{s.Model, s.Trees / random.Outputs}, &leaves{make([]float64, random.Len())}
	if progress.Updates, err = leavesOp.Sum(ctx, r, sites, in, total); err != nil {
		return progress, err
	}
	noise := 0.0
	for _, site := range sites {
		noise = math.Hypot(noise, p.Budget(site).Noise)
	}
	progress.Done, err = s.add(r, p, random.Grow(in.Draw, total.Sums, noise*random.Sensitivity()), 1)
	return progress, err
}

type leavesRequest struct {
	Model plan.Snapshot `json:"model"`
	Draw  int           `json:"draw"` // which splits
}

type leaves struct {
	Sums []float64 `json:"sums"`
}

var leavesOp = &fed.Op[leavesRequest, leaves]{
	Name: "histogram.leaves", Trains: true, NeedsAll: true,
	Sends: "for each leaf of a tree with random splits, sums over its rows",
	Run: func(_ context.Context, call *fed.Call, in *leavesRequest) (*leaves, error) {
		site, train, err := trainingAt(call)
		if err != nil {
			return nil, err
		}
		m, modelErr := site.CheckedModel(call, &in.Model)
		budget, err := site.Budget(call)
		if err = errors.Join(modelErr, err); err != nil {
			return nil, err
		}
		return fed.Release(call, fed.ForTraining, fmt.Sprint(call.Round), budget, func() (*leaves, error) {
			random := randomTrees(call.Job, site.Design, site.Pooled)
			m.Cache = site.WithCaches(call)[data.Train][0].Cache
			sums := random.Sums(in.Draw, train, train.Index, labelsOf(train), m.Margins(train.Encoded, train.Index, call.Threads))
			privacy.AddNoise(privacy.NewSource(), sums, random.Sensitivity(), budget.Noise)
			return &leaves{sums}, nil
		})
	},
}
