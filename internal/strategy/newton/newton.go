// Package newton fits linear, logistic and softmax regression by Newton's method on
// the sums of the sites' derivatives. Those are the pooled rows' derivatives, so the fit is the pooled fit.
package newton

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/linear"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Ops are the sites' half of the strategy.
var Ops = []fed.Handler{sumsOp}

// Strategy is its own checkpoint. Coefficients are those of a linear.Basis.
type Strategy struct {
	Weights      []float32 `json:"weights"` // the same model, as a network runs it
	Coefficients []float64 `json:"coefficients"`
	Objective    float64   `json:"objective"` // there: the loss and the penalty
	Next         []float64 `json:"next"`      // Newton's step from there; nil before the first round
	LeftOut      []bool    `json:"left_out"`  // as collinear
	FlatRounds   int       `json:"flat_rounds"`
	Report       report    `json:"report"`
}

func basisOf(design *model.Design, pooled *plan.Pooled) *linear.Basis {
	return linear.NewBasis(design.Schema, pooled.Rows, pooled.SlotRows)
}

// Start sets the first coefficients: those of the given model, or zeros.
func (s *Strategy) Start(_ context.Context, _ *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	basis := basisOf(a.Design, a.Pooled)
	if basis.Len() > linear.MaxCoefficients && a.Rounds > 0 {
		return a.Job.Errorf("strategy", "newton would fit %d coefficients, past its limit of %d, and the column with the most is %s; "+
			"leave columns out with data.drop, or set strategy: fedavg", basis.Len(), linear.MaxCoefficients, fault.Quote(basis.Widest()))
	}
	if s.Coefficients = make([]float64, basis.Len()); from != nil {
		s.Coefficients, s.Weights = basis.Coefficients(from.Weights), from.Weights
	}
	return nil
}

// Regroup makes the fit so far a warm start for that of the new members' rows.
func (s *Strategy) Regroup(_ context.Context, _ *fed.Round, p *plan.Plan) error {
	basis := basisOf(p.Design, p.Pooled)
	if *s = (Strategy{Weights: s.Weights, Coefficients: make([]float64, basis.Len())}); s.Weights != nil {
		s.Coefficients = basis.Coefficients(s.Weights)
	}
	return nil
}

// Snapshot returns the current model.
func (s *Strategy) Snapshot() plan.Snapshot { return plan.Snapshot{Weights: s.Weights} }

// point is some coefficients, measured on all rows.
type point struct {
	coefficients []float64
	loss         float64      // without the penalty
	sums         *linear.Sums // with it
}

// Step takes one Newton step, halved while the objective rises.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (progress plan.Progress, err error) {
	basis, sites := basisOf(p.Design, p.Pooled), p.Census.TrainingSites()
	measure := func(coefficients []float64) (point, error) {
		sums := linear.NewSums(basis.Len())
		_, err := sumsOp.Sum(ctx, r, sites, &request{coefficients}, sums)
		at := point{coefficients, sums.Loss, sums}
		basis.Penalise(sums, coefficients, float64(p.Rows)*p.Job.Model.L2)
		return at, err
	}
	if s.Next == nil {
		if err := s.begin(basis, measure); err != nil {
			return progress, err
		}
	}

	const rounding, mostHalvings = 1e-12, 40
	var at point
	for halvings := 0; halvings == 0 || at.sums.Loss > s.Objective*(1+rounding) && halvings <= mostHalvings; halvings++ {
		moved := slices.Clone(s.Coefficients)
		for i, step := range s.Next {
			moved[i] += math.Ldexp(step, -halvings)
		}
		if at, err = measure(moved); err != nil {
			return progress, err
		}
	}
	factor := linear.NewFactor(at.sums, s.LeftOut)
	decrement := s.accept(at, factor)
	s.Weights = basis.Weights(s.Coefficients)

	progress = plan.Progress{Loss: at.loss / float64(p.Rows), Updates: len(sites)}
	schema := p.Design.Schema
	progress.Loss *= schema.LossUnit()
	converged, unbounded := s.judge(decrement/float64(p.Rows), factor, schema.Task())
	if converged {
		progress.Done = run.Converged
	}
	s.Report.update(p.Job, basis.Estimates(s.Coefficients, factor, at.loss, p.Rows), s.LeftOut, unbounded, converged)
	s.Report.noteSeparation(basis, s.Coefficients, unbounded)
	return progress, nil
}

// begin finds the collinear terms, at zero, where every row has the same
// weight. It goes on from there or from the warm start, whichever is better.
func (s *Strategy) begin(basis *linear.Basis, measure func([]float64) (point, error)) error {
	at, err := measure(make([]float64, basis.Len()))
	if err != nil {
		return err
	}
	factor := linear.NewFactor(at.sums, nil)
	s.LeftOut = factor.Skipped
	s.Report.noteCollinear(basis, factor)
	for i, leftOut := range s.LeftOut {
		if leftOut {
			s.Coefficients[i] = 0
		}
	}
	if !slices.Equal(s.Coefficients, at.coefficients) {
		warm, err := measure(s.Coefficients)
		if err != nil {
			return err
		}
		if warm.sums.Loss < at.sums.Loss {
			at, factor = warm, linear.NewFactor(warm.sums, s.LeftOut)
		}
	}
	s.accept(at, factor)
	return nil
}

func (s *Strategy) accept(at point, factor *linear.Factor) (decrement float64) {
	s.Coefficients, s.Objective = at.coefficients, at.sums.Loss
	s.Next, decrement = factor.Step(at.sums.Gradient)
	return decrement
}

// judge says whether to stop, given the fall per row that the next step expects.
//
// Near a true optimum the steps shrink at once. If the loss has stopped falling and
// they stay long, some terms separate the classes: the optimum is at infinity, in
// their direction. The fit then stops where it is, which is finite and predicts the same.
// unbounded lists the coefficients that the data then does not pin down.
func (s *Strategy) judge(fall float64, factor *linear.Factor, task job.Task) (converged bool, unbounded []int) {
	const hopelessError = 100 // in log odds per standard deviation
	longest := max(slices.Max(s.Next), -slices.Min(s.Next))
	if s.FlatRounds++; fall > 1e-10 {
		s.FlatRounds = 0
	}
	converged = longest < 1e-10 || s.FlatRounds >= 3
	if converged && task != job.Regression && (longest > 1e-3 || factor.Singular) {
		for i := range s.Coefficients {
			if factor.StdError(i) > hopelessError {
				unbounded = append(unbounded, i)
			}
		}
	}
	return converged, unbounded
}

type request struct {
	Coefficients []float64 `json:"coefficients"`
}

var sumsOp = &fed.Op[request, linear.Sums]{
	Name: "newton.sums", Trains: true, NeedsAll: true,
	Sends: "the loss and its first and second derivatives, each summed over all training rows",
	Run: func(ctx context.Context, call *fed.Call, in *request) (*linear.Sums, error) {
		site, err := plan.At(call)
		if err != nil {
			return nil, err
		}
		basis, train := basisOf(site.Design, site.Pooled), site.Training()
		if len(in.Coefficients) != basis.Len() {
			return nil, errors.New("the coefficients do not fit the columns")
		}
		return basis.Sum(ctx, train.Encoded, train.Index, in.Coefficients, site.ClassWeights(site.Design.Schema, &call.Job.Local.ClassWeight))
	},
	Check: func(_ *request, out *linear.Sums) error {
		if out.Loss < 0 {
			return errors.New("its loss is negative")
		}
		return nil
	},
}
