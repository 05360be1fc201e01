package linear

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/consort-fl/consort/internal/job"
)

// Estimate is a coefficient in its column's own units.
type Estimate struct {
	Index       int // among the coefficients; -1 for a reference level
	Class, Term string
	Value       float64
	StdError    float64 // 0 if it has none
	Margin, P   float64 // half of the 95% interval, and the two-sided p-value
}

// Estimates undoes the standardising. Intervals are Wald's: from Student's t for
// a linear regression, and the normal distribution otherwise. loss has no penalty in it.
func (b *Basis) Estimates(coefficients []float64, f *Factor, loss float64, rows int64) (estimates []Estimate) {
	var errorsOf interface {
		Quantile(p float64) float64
		CDF(x float64) float64
	} = distuv.UnitNormal
	unit, noise := 1.0, 1.0
	if b.schema.Task() == job.Regression {
		freedom := float64(rows)
		for _, skipped := range f.Skipped {
			if !skipped {
				freedom--
			}
		}
		if unit, noise = b.schema.Target.Scale, 0; freedom > 0 {
			noise, errorsOf = 2*loss/freedom, distuv.StudentsT{Sigma: 1, Nu: freedom}
		}
	}
	critical, mix := errorsOf.Quantile(0.975), make([]float64, b.Len())

	for i := range coefficients {
		t, class := b.terms[i%len(b.terms)], ""
		if b.outputs > 1 {
			class = b.schema.Classes[1+i/len(b.terms)]
		}
		if t.column >= 0 && b.leader[t.column] >= 0 && b.terms[i%len(b.terms)-1].column != t.column {
			estimates = append(estimates, Estimate{Index: -1, Class: class, Term: b.name(term{t.column, b.leader[t.column]})})
		}
		e := Estimate{Index: i, Class: class, Term: b.name(t)}
		clear(mix)
		b.ownUnits(mix[i:], t, unit)
		if e.Value = dot(mix, coefficients); t.column < 0 {
			e.Value += b.schema.Target.Mean
		}
		if e.StdError = math.Sqrt(noise * f.variance(mix, i)); e.StdError > 0 {
			e.Margin, e.P = critical*e.StdError, 2*errorsOf.CDF(-math.Abs(e.Value)/e.StdError) // the upper tail would round to 0
		}
		estimates = append(estimates, e)
	}
	return estimates
}

// ownUnits writes the mix of coefficients, from a term's own on, that gives its estimate.
func (b *Basis) ownUnits(mix []float64, t term, unit float64) {
	if mix[0] = unit; t.column < 0 {
		for i, other := range b.terms[1:] {
			if column := &b.columns[other.column]; !column.Categorical {
				mix[1+i] = unit * column.Scaling.Apply(0)
			}
		}
	} else if scale := b.columns[t.column].Scaling.Scale; scale > 0 {
		mix[0] /= scale
	}
}
