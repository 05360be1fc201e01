package linear

import (
	"math"
	"slices"
)

// The share of a coefficient's curvature that the ones before it leave unexplained.
const (
	// collinear is far above what rounding the columns to float32 leaves of an exact dependence, about 1e-14.
	collinear = 1e-10
	// singular is where float64 itself gives out.
	singular = 1e-14
)

// Factor is the Cholesky factor of a Hessian, without some of its coefficients.
type Factor struct {
	lower   []float64
	Skipped []bool
	// Singular says that some direction has no curvature to speak of. It is given a
	// trace, so that the variance of every coefficient along it comes out huge.
	Singular bool
}

// NewFactor factors a Hessian in the order of its coefficients, without those in
// skip. If skip is nil, it leaves out those that are collinear with ones before them.
func NewFactor(sums *Sums, skip []bool) *Factor {
	f := &Factor{lower: slices.Clone(sums.Hessian), Skipped: make([]bool, len(sums.Gradient))}
	copy(f.Skipped, skip)
	for i := range f.Skipped {
		row := f.row(i)
		f.forward(row[:i], 0)
		left, least := row[i]-dot(row[:i], row[:i]), singular*row[i]+1e-100
		if skip == nil {
			f.Skipped[i] = left <= collinear*row[i]
		}
		f.Singular = f.Singular || left < least && !f.Skipped[i]
		row[i] = math.Sqrt(max(left, least))
	}
	return f
}

// StdError is that of one coefficient, for a loss that is a log likelihood.
func (f *Factor) StdError(coefficient int) float64 {
	v := make([]float64, len(f.Skipped))
	v[coefficient] = 1
	return math.Sqrt(f.variance(v, coefficient))
}

func (f *Factor) row(i int) []float64 { return f.lower[rowStart(i):][:i+1] }

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// forward solves lower·x = v in place. v is zero before from.
func (f *Factor) forward(v []float64, from int) {
	for i := from; i < len(v); i++ {
		if row := f.row(i); f.Skipped[i] {
			v[i] = 0
		} else {
			v[i] = (v[i] - dot(row[from:i], v[from:])) / row[i]
		}
	}
}

// backward solves lowerᵀ·x = v in place.
func (f *Factor) backward(v []float64) {
	for i := range slices.Backward(v) {
		if row := f.row(i); !f.Skipped[i] {
			v[i] /= row[i]
			for j, l := range row[:i] {
				v[j] -= l * v[i]
			}
		}
	}
}

// Step returns Newton's step, and twice the fall in the loss that it expects.
func (f *Factor) Step(gradient []float64) (step []float64, decrement float64) {
	step = make([]float64, len(gradient))
	for i, g := range gradient {
		step[i] = -g
	}
	f.forward(step, 0)
	decrement = dot(step, step)
	f.backward(step)
	return step, decrement
}

// Explaining lists the coefficients whose terms add up to a skipped one's.
func (f *Factor) Explaining(skipped int) (coefficients []int) {
	v := slices.Clone(f.row(skipped)[:skipped])
	f.backward(v)
	for i, share := range v {
		if math.Abs(share) > 1e-4 {
			coefficients = append(coefficients, i)
		}
	}
	return coefficients
}

// variance is vᵀ·Hessian⁻¹·v. It changes v, which is zero before from.
func (f *Factor) variance(v []float64, from int) float64 {
	f.forward(v, from)
	return dot(v, v)
}
