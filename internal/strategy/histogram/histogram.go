// Package histogram grows trees from the sums of the sites' histograms, as XGBoost's
// hist method does from one table's (Chen and Guestrin 2016). The sums are of
// integers, so the trees are those of the pooled rows, bit for bit.
package histogram

import (
	"context"
	"fmt"
	"runtime"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// The sites' half of Strategy, and of Visitor.
var (
	Ops        = []fed.Handler{probeOp, residualsOp, histogramsOp}
	VisitorOps = []fed.Handler{probeOp, residualsOp, visitOp}
)

// Strategy grows one round of boosting, or a batch of a forest's trees, per Step.
type Strategy struct {
	Growth

	grower *tree.Grower
}

// Regroup also drops the grower, which holds the scale of the sums.
func (s *Strategy) Regroup(ctx context.Context, r *fed.Round, p *plan.Plan) error {
	s.grower = nil
	return s.Growth.Regroup(ctx, r, p)
}

// Step takes one sum per depth, for all open nodes of all the batch's trees.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (progress plan.Progress, err error) {
	spec, err := s.spec(ctx, r, p)
	if err != nil {
		return progress, err
	}
	if s.grower == nil {
		s.grower = tree.NewGrower(spec, runtime.GOMAXPROCS(0))
	}
	batch, grown := tree.Batch{First: s.Trees, Trees: len(spec.Base)}, 1
	if spec.Model.Type == job.Forest {
		batch.Trees = min(job.ForestBatch, spec.Model.Trees-s.Grown)
		grown = batch.Trees
	}
	sites := &federation{ctx: ctx, r: r, sites: p.Census.TrainingSites(), at: position{Groves: s.Model.Groves, Batch: batch}}
	grove, err := s.grower.Grow(batch, sites)
	if err != nil {
		return progress, err
	}

	progress = plan.Progress{Loss: sites.loss, Updates: len(sites.sites)}
	switch {
	case spec.Model.Type == job.Boost:
	case spec.Task == job.Regression:
		progress.Loss = max(0, sites.loss-s.grower.Fit)
	default:
		progress.Loss = s.grower.Fit
	}
	progress.Loss /= float64(spec.Rows) * float64(grown)
	progress.Done, err = s.add(r, p, grove, grown)
	return progress, err
}

// add publishes a grove that counts for some of model.trees, and returns a reason if that completes the model.
func (g *Growth) add(r *fed.Round, p *plan.Plan, grove *tree.Grove, grown int) (done string, err error) {
	if g.Trees, g.Grown = g.Trees+len(grove.Roots), g.Grown+grown; g.Grown >= p.Job.Model.Trees {
		done = run.ByRounds
	}
	return done, p.AddGrove(r, &g.Model, grove)
}

// position says where in the job's growth a task stands. A site that is elsewhere,
// as after a restart, gets there from the published groves and levels.
type position struct {
	Groves int        `json:"groves"`
	Batch  tree.Batch `json:"batch"`
	Depth  int        `json:"depth"`
}

func levelAt(depth int) fed.Shared[tree.Level] {
	return fed.Shared[tree.Level]{Name: fmt.Sprint("splits.", depth)}
}

// federation is the sites as the holders of a grower's rows, for one Step.
type federation struct {
	ctx   context.Context
	r     *fed.Round
	sites []string
	at    position
	loss  float64
}

func (f *federation) Split(level *tree.Level) error {
	f.at.Depth++
	return levelAt(f.at.Depth-1).Publish(f.r, len(f.sites), level)
}

func (f *federation) Sum(request *tree.Request, total []int64) error {
	sum := &histograms{Sums: tensor.Packed{Values: total}}
	_, err := histogramsOp.Sum(f.ctx, f.r, f.sites, &histogramsRequest{f.at, *request}, sum)
	f.loss += sum.Loss
	return err
}

type histogramsRequest struct {
	At      position     `json:"at"`
	Request tree.Request `json:"request"`
}

type histograms struct {
	Sums tensor.Packed `json:"sums"`
	Loss float64       `json:"loss"` // with the batch's first node: see tree.Rows.Begin
}

var histogramsOp = &fed.Op[histogramsRequest, histograms]{
	Name: "histogram.sums", Trains: true, NeedsAll: true,
	Sends: "for each branch of a tree, sums over its rows per column and range of values; a sum may cover a single row",
	Run: func(_ context.Context, call *fed.Call, in *histogramsRequest) (*histograms, error) {
		h, err := holdingAt(call)
		if err == nil {
			err = h.moveTo(call, in.At)
		}
		if err != nil {
			return nil, err
		}
		out := &histograms{}
		out.Sums, err = h.rows.Histograms(&in.Request, func(length int) []int64 { return fed.Buffer[int64](call, length) })
		if err == nil && in.Request.Nodes[0] == 0 {
			out.Loss = h.loss
		}
		return out, err
	},
}
