package histogram

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Visitor is boosting in a ring: each site in turn fits trees to the residuals of
// its own rows, on the shared bins. Only the new trees travel.
type Visitor struct {
	Growth
}

// Start also tells how many laps the trees will take.
func (v *Visitor) Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	perLap := max(1, a.Job.Strategy.TreesPerVisit*len(a.Census.TrainingSites()))
	if a.Rounds = min(a.Rounds, (a.Job.Model.Trees+perLap-1)/perLap); a.Job.Model.Trees <= perLap-a.Job.Strategy.TreesPerVisit {
		a.Warn("model.trees runs out before the first lap ends, so the last sites add nothing; raise it to at least %d", perLap)
	}
	return v.Growth.Start(ctx, r, a, from)
}

// Visit implements ring.Passenger.
func (v *Visitor) Visit(ctx context.Context, r *fed.Round, p *plan.Plan, site string) (progress plan.Progress, err error) {
	if _, err := v.spec(ctx, r, p); err != nil {
		return progress, err
	}
	shape := p.Design.Trees()
	in := &visit{Groves: v.Model.Groves, First: v.Trees, Rounds: min(p.Job.Strategy.TreesPerVisit, p.Job.Model.Trees-v.Grown), Shape: shape}
	err = visitOp.Ask(ctx, r, []string{site}, in, func(_ string, out *newTrees) (err error) {
		progress = plan.Progress{Loss: out.Loss, Updates: 1}
		progress.Done, err = v.add(r, p, &out.Grove, in.Rounds)
		return err
	})
	return progress, err
}

type visit struct {
	Groves int         `json:"groves"`
	First  int         `json:"first"`
	Rounds int         `json:"rounds"` // of boosting
	Shape  *tree.Shape `json:"shape"`
}

type newTrees struct {
	Grove tree.Grove `json:"grove"`
	Loss  float64    `json:"loss"` // the mean over the site's rows, before them
}

var visitOp = &fed.Op[visit, newTrees]{
	Name: "histogram.visit", Trains: true, NeedsAll: true,
	Sends: "trees fitted to the training rows; a leaf may cover very few of them",
	Run: func(ctx context.Context, call *fed.Call, in *visit) (*newTrees, error) {
		h, err := holdingAt(call)
		if err == nil {
			err = h.catchUp(call, in.Groves)
		}
		if err != nil {
			return nil, err
		}
		// The new trees count only once they are published, so they go into a copy of the margins.
		accepted := h.rows.Margins
		h.rows.Margins, h.batch = slices.Clone(accepted), tree.Batch{}
		defer func() { h.rows.Margins = accepted }()

		out, grower, outputs := &newTrees{}, tree.NewGrower(h.setup.Spec, call.Threads), len(h.setup.Spec.Base)
		groves := make([]*tree.Grove, in.Rounds)
		for i := range groves {
			batch := tree.Batch{First: in.First + i*outputs, Trees: outputs}
			if i > 0 {
				h.rows.Advance(groves[i-1])
			}
			if loss := h.rows.Begin(batch); i == 0 {
				out.Loss = loss / float64(len(accepted)/outputs)
			}
			groves[i], err = grower.Grow(batch, h.rows)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
		}
		out.Grove = *tree.Merge(groves)
		return out, nil
	},
	Check: func(in *visit, out *newTrees) error {
		if want := in.Rounds * in.Shape.Outputs; len(out.Grove.Roots) != want || out.Loss < 0 {
			return fmt.Errorf("it has %d trees, not %d, or a negative loss", len(out.Grove.Roots), want)
		}
		return out.Grove.Check(in.Shape)
	},
}
