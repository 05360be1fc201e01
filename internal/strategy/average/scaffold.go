package average

import (
	"context"
	"errors"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/strategy/local"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Scaffold is Algorithm 1 of Karimireddy et al. 2020, with option II. Each site corrects its gradient
// by the difference between two control variates: the federation's, c, and its own, which is site state.
type Scaffold struct {
	Global
	Control controls `json:"control"`
}

// controls is a control variate, as long as the parameters. All start again from 0 when
// the members change, since c is the weighted mean of theirs and a leaver's is not known.
type controls struct {
	Since  int       `json:"since"` // the round of that change
	Values []float32 `json:"values"`
	Weight int64     `json:"weight"` // the site's, or that of all sites
}

// add changes the variate times its weight. A trainer's rows, and so the weight, may differ from the last time.
func (c *controls) add(change *tensor.Quantized, weight int64) {
	if c.Weight != weight {
		kernel.Mix(c.Values, c.Values, 0, float32(c.Weight)/float32(weight))
	}
	c.Weight = weight
	change.AddTo(c.Values, 1/float32(weight))
}

// ScaffoldOps are the sites' half of the strategy.
var ScaffoldOps = []fed.Handler{scaffoldOp}

// Regroup starts the control variates anew.
func (s *Scaffold) Regroup(_ context.Context, r *fed.Round, _ *plan.Plan) error {
	s.Control = controls{Since: r.Number}
	return nil
}

// Step moves the weights by the mean of some sites' deltas, and c by their changes' share of the mean over all sites.
func (s *Scaffold) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (plan.Progress, error) {
	parameters := p.Design.Layout().Parameters
	if s.Control.Values == nil {
		s.Control.Values = make([]float32, parameters)
	}
	total := &scaffoldUpdate{Update{Delta: tensor.Quantized{Values: s.Zeros()}}, tensor.Quantized{Values: make([]float32, parameters)}}
	counted := func(site string, out *scaffoldUpdate) error { return checkWeight(p, site, &out.Update) }
	updates, err := scaffoldOp.Expecting(counted).Sum(ctx, r, Sample(r, p), &scaffoldRequest{Request{Weights: s.Weights}, s.Control}, total)
	if err != nil {
		return plan.Progress{}, err
	}
	var everyone int64
	for _, rows := range p.Census.TrainingRows() {
		everyone += WeightOf(p.Job, rows)
	}
	s.Control.add(&total.Change, everyone)
	total.divide()
	return total.Progress(updates), s.Follow(r, p, total.Delta.Values)
}

type scaffoldRequest struct {
	Request
	Control controls `json:"control"`
}

type scaffoldUpdate struct {
	Update
	Change tensor.Quantized `json:"change"` // to the site's control variate, times Weight
}

// leastReach is the steps times the rate below which, as at the end of a schedule, the weights' change tells nothing of the gradient.
const leastReach = 1e-12

var scaffoldOp = &fed.Op[scaffoldRequest, scaffoldUpdate]{
	Name: "scaffold.train", Trains: true, Sends: sendsUpdate + "; and the change to its mean gradient",
	Run: func(ctx context.Context, call *fed.Call, in *scaffoldRequest) (*scaffoldUpdate, error) {
		var own controls
		if err := call.LoadState(&own); err != nil {
			return nil, err
		}
		c := in.Control.Values
		next, correction := controls{Since: in.Control.Since, Values: make([]float32, len(c))}, make([]float32, len(c))
		if own.Since == next.Since {
			copy(next.Values, own.Values)
			next.Weight = own.Weight
		}
		kernel.ScaledDiff(correction, c, next.Values, 1)
		delta, result, err := train(ctx, call, in.Weights, local.Task{Correction: correction})
		if err != nil {
			return nil, err
		}
		// The change is (x - y) / (steps * rate) - c. The site adds it as it is sent, rounding and all, so that c stays the mean.
		weight, change := WeightOf(call.Job, result.Rows), correction
		copy(change, delta)
		if result.Reach > leastReach {
			kernel.Mix(change, c, float32(-1/result.Reach), -float32(weight))
		} else {
			clear(change)
		}
		if weight != next.Weight {
			kernel.AddScaled(change, next.Values, float32(weight-next.Weight))
		}
		out := &scaffoldUpdate{*newUpdate(call, delta, result, 0), Compress(call, change, len(change), "rounding the change")}
		next.add(&out.Change, weight)
		return out, call.SaveState(&next)
	},
	Check: func(in *scaffoldRequest, out *scaffoldUpdate) error {
		return errors.Join(checkUpdate(&in.Request, &out.Update), out.Change.Check())
	},
}
