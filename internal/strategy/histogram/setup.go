package histogram

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Growth is the state of a model that gains trees.
type Growth struct {
	Model plan.Snapshot `json:"model"`
	Trees int           `json:"trees"` // in the model
	Grown int           `json:"grown"` // of model.trees, by this job

	setup *setup
}

// setup is agreed in the first round. Only the scale of its sums ever changes, with the members.
type setup struct {
	Spec      *tree.Spec `json:"spec"`
	Inherited int        `json:"inherited"` // groves of the model that the job started from
}

var sharedSetup = fed.Shared[setup]{Name: "bins"}

// Start takes over the trees of the model that the job starts from.
func (g *Growth) Start(_ context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	if j := a.Job; j.Strategy.Type == job.Histogram && a.Rounds > 0 {
		perRound := map[string]int{job.Boost: 1, job.Forest: job.ForestBatch}[j.Model.Type]
		if a.Rounds = min(a.Rounds, (j.Model.Trees+perRound-1)/perRound); a.Rounds*perRound < j.Model.Trees {
			a.Warn("stop.rounds ends the job at %d of its %d trees; remove it to grow them all", a.Rounds*perRound, j.Model.Trees)
		}
	}
	if from == nil {
		return nil
	}
	grove := tree.Merge(from.Groves)
	g.Model.Base, g.Trees = from.Base, len(grove.Roots)
	return a.AddGrove(r, &g.Model, grove)
}

// Snapshot returns the model so far.
func (g *Growth) Snapshot() plan.Snapshot { return g.Model }

// spec returns the frozen setup's spec, agreeing it first if no tree has been grown.
func (g *Growth) spec(ctx context.Context, r *fed.Round, p *plan.Plan) (_ *tree.Spec, err error) {
	if g.setup == nil && g.Grown == 0 {
		err = g.agree(ctx, r, p)
	} else if g.setup == nil {
		g.setup, err = sharedSetup.In(r)
	}
	if err != nil {
		return nil, err
	}
	return g.setup.Spec, nil
}

// Regroup keeps the bins, and fits the scale of the sums to the new members' rows, so that none overflows.
func (g *Growth) Regroup(ctx context.Context, r *fed.Round, p *plan.Plan) error {
	if g.Grown == 0 {
		return nil
	}
	old, err := g.spec(ctx, r, p)
	if err != nil {
		return err
	}
	spec, sites := new(*old), p.Census.TrainingSites()
	if spec.Rows = p.Rows; spec.Task == job.Regression {
		if err := g.agreeRegression(ctx, r, sites, spec); err != nil {
			return err
		}
	}
	g.setup = &setup{Spec: spec, Inherited: g.setup.Inherited}
	return sharedSetup.Publish(r, len(sites), g.setup)
}

// agree finds the bins, the base scores and the bound on gradients, all from sums of integers.
func (g *Growth) agree(ctx context.Context, r *fed.Round, p *plan.Plan) (err error) {
	j, schema, sites := p.Job, p.Design.Schema, p.Census.TrainingSites()
	spec := &tree.Spec{Model: j.Model.Settled(schema.Task()), Task: schema.Task(), Seed: j.Seed, Rows: p.Rows, Bound: 1}
	spec.Model.From = "" // a path on the owner's machine
	if spec.ClassWeights = p.ClassWeights(schema, &j.Local.ClassWeight); spec.ClassWeights == nil {
		spec.ClassWeights = slices.Repeat([]float64{1}, len(schema.Classes))
	}
	spec.Bins, err = tree.Cut(p.SlotRows, p.Rows, j.Model.Bins, func(probe *tree.Probe) ([]int64, error) {
		total := &counts{tensor.Packed{Values: make([]int64, probe.Len())}}
		_, err := probeOp.Sum(ctx, r, sites, probe, total)
		return total.Counts.Values, err
	})
	if errors.Is(err, tree.ErrNoColumn) {
		return plan.NothingToLearn(j, "", "%v, so no tree can be grown; check data.use, data.drop and data.missing", err)
	}
	if err != nil {
		return err
	}

	switch {
	case spec.Task == job.Regression:
		err = g.agreeRegression(ctx, r, sites, spec)
	case g.Model.Base != nil:
	case j.Model.Type == job.Boost:
		g.Model.Base = tree.Prior(p.ClassRows, spec.ClassWeights, spec.Task)
	default:
		g.Model.Base = make([]float64, len(schema.Classes))
	}
	if err != nil {
		return err
	}
	spec.Base, g.setup = g.Model.Base, &setup{Spec: spec, Inherited: g.Model.Groves}
	return sharedSetup.Publish(r, len(sites), g.setup)
}

// agreeRegression sets the base to the labels' mean, and bounds the residuals about it.
func (g *Growth) agreeRegression(ctx context.Context, r *fed.Round, sites []string, spec *tree.Spec) error {
	measure := func(about plan.Snapshot, scale float64) (sum, bound float64, err error) {
		total := &residuals{Exponents: tensor.Packed{Values: make([]int64, exponents)}}
		_, err = residualsOp.Sum(ctx, r, sites, &residualsRequest{about, scale}, total)
		for exponent, rows := range total.Exponents.Values {
			if rows > 0 {
				bound = math.Ldexp(1, exponent-leastExponent)
			}
		}
		return float64(total.Sum) / scale, bound, err
	}
	if g.Model.Base == nil {
		zero := plan.Snapshot{Base: []float64{0}}
		_, bound, err := measure(zero, 0)
		if err != nil {
			return err
		}
		sum, _, err := measure(zero, tree.Scale(spec.Rows, bound))
		if err != nil {
			return err
		}
		g.Model.Base = []float64{sum / float64(spec.Rows)}
	}
	about := g.Model
	if spec.Model.Type == job.Forest { // each of its trees fits the labels afresh
		about.Groves = 0
	}
	_, bound, err := measure(about, 0)
	spec.Bound = 8 * bound // a row's residual can grow while the others' shrink
	return err
}

type counts struct {
	Counts tensor.Packed `json:"counts"`
}

// probeOp counts a site's values in the cells that the bins are cut from.
var probeOp = &fed.Op[tree.Probe, counts]{
	Name: "histogram.probe", NeedsAll: true,
	Sends: "for each column, the rows per range of values; a range may hold a single value",
	Run: func(_ context.Context, call *fed.Call, probe *tree.Probe) (*counts, error) {
		_, train, err := trainingAt(call)
		if err != nil {
			return nil, err
		}
		return &counts{probe.Count(train, train.Index, call.Threads)}, nil
	},
	Check: func(_ *tree.Probe, out *counts) error { return checkCounts(out.Counts) },
}

func checkCounts(counts tensor.Packed) error {
	if slices.ContainsFunc(counts.Values, func(rows int64) bool { return rows < 0 || rows > math.MaxInt32 }) {
		return errors.New("a count is out of range")
	}
	return nil
}

// Residuals are counted by the power of two that lies above them, from 2^-leastExponent up.
const exponents, leastExponent = 512, 256

type residualsRequest struct {
	About plan.Snapshot `json:"about"`
	Scale float64       `json:"scale"`
}

type residuals struct {
	Exponents tensor.Packed `json:"exponents"`
	Sum       int64         `json:"sum"` // each multiplied by the scale and rounded
}

// residualsOp tells how large a site's labels are about a model's predictions, and their sum.
var residualsOp = &fed.Op[residualsRequest, residuals]{
	Name: "histogram.residuals", NeedsAll: true,
	Sends: "for a numeric label, its sum and the rows per order of magnitude",
	Run: func(ctx context.Context, call *fed.Call, in *residualsRequest) (*residuals, error) {
		site, train, err := trainingAt(call)
		if err != nil {
			return nil, err
		}
		m, err := site.Model(call, &in.About)
		if err != nil {
			return nil, err
		}
		out, rowsBy := &residuals{}, make([]int64, exponents)
		err = m.Predict(ctx, train.Encoded, train.Index, call.Threads, func(rows []int32, predictions []float64) error {
			for i, row := range rows {
				residual := train.Label(row) - predictions[i]
				_, exponent := math.Frexp(max(math.Abs(residual), 0x1p-256))
				rowsBy[min(exponent+leastExponent, exponents-1)]++
				out.Sum += int64(math.RoundToEven(residual * in.Scale))
			}
			return nil
		})
		out.Exponents = tensor.Pack(rowsBy)
		return out, err
	},
	Check: func(_ *residualsRequest, out *residuals) error { return checkCounts(out.Exponents) },
}
