package linear

import (
	"context"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
)

// Sums are the loss of some rows, and its derivatives by the coefficients.
type Sums struct {
	Loss     float64   `json:"loss"` // the log loss, or half the squared error of the standardised label
	Gradient []float64 `json:"gradient"`
	Hessian  []float64 `json:"hessian"` // its lower triangle, row after row
}

// NewSums returns the sums of no rows.
func NewSums(coefficients int) *Sums {
	return &Sums{Gradient: make([]float64, coefficients), Hessian: make([]float64, rowStart(coefficients))}
}

func rowStart(row int) int { return row * (row + 1) / 2 }

// cell is one term of a row that is not zero.
type cell struct {
	term  int
	value float64
}

// Sum measures some rows at the given coefficients. classWeights may be nil.
func (b *Basis) Sum(ctx context.Context, e *data.Encoded, rows []int32, coefficients, classWeights []float64) (*Sums, error) {
	const block = 256
	sums, raw := NewSums(b.Len()), make([]float32, block*len(b.columns))
	var cells []cell
	misses, risks := make([]float64, b.outputs), make([]float64, b.outputs)
	for rows := range slices.Chunk(rows, block) {
		for c := range b.columns {
			e.Raw(raw[c*block:], c, rows)
		}
		for i, row := range rows {
			cells = b.appendCells(cells[:0], raw[i:], block)
			for k := range risks {
				risks[k] = 0
				for _, c := range cells {
					risks[k] += coefficients[k*len(b.terms)+c.term] * c.value
				}
			}
			label, weight := e.Label(row), 1.0
			if classWeights != nil {
				weight = classWeights[int(label)]
			}
			sums.Loss += weight * b.lossOf(label, risks, misses)
			b.addDerivatives(sums, cells, weight, risks, misses)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

// appendCells reads one row's columns, which lie stride apart. A missing number is its mean, and so 0.
func (b *Basis) appendCells(cells []cell, raw []float32, stride int) []cell {
	cells = append(cells, cell{0, 1})
	for c := range b.columns {
		column, value, levels := &b.columns[c], float64(raw[c*stride]), b.termOf[c]
		next := cell{levels[len(levels)-1], 1}
		switch missing := math.IsNaN(value); {
		case !column.Categorical && missing:
			continue
		case !column.Categorical:
			next.value = column.Scaling.Apply(value)
		case !missing:
			next.term = levels[int(value)]
		}
		if next.term != 0 && next.value != 0 {
			cells = append(cells, next)
		}
	}
	return cells
}

// lossOf returns a row's loss. It turns its scores into probabilities, and writes the loss's derivatives by the scores.
func (b *Basis) lossOf(label float64, scores, misses []float64) float64 {
	if b.schema.Task() == job.Regression {
		misses[0] = scores[0] - b.schema.Target.Apply(label)
		return misses[0] * misses[0] / 2
	}
	class, largest, own := int(label)-1, max(0, slices.Max(scores)), 0.0
	if class >= 0 {
		own = scores[class]
	}
	// The other classes' share is summed apart from the row's own, so that it stays precise when it is tiny.
	ownShare, others := math.Exp(own-largest), 0.0
	if class >= 0 {
		others = math.Exp(-largest)
	}
	for k, score := range scores {
		if scores[k] = math.Exp(score - largest); k != class {
			others += scores[k]
		}
	}
	for k := range scores {
		scores[k] /= ownShare + others
		if misses[k] = scores[k]; k == class {
			misses[k] = -others / (ownShare + others)
		}
	}
	if own == largest {
		return math.Log1p(others)
	}
	return math.Log(ownShare+others) + largest - own
}

func (b *Basis) addDerivatives(sums *Sums, cells []cell, weight float64, risks, misses []float64) {
	terms := len(b.terms)
	for k, miss := range misses {
		curvature := math.Abs(miss) * (1 - math.Abs(miss)) // p(1-p), from whichever of the two is precise
		if b.schema.Task() == job.Regression {
			curvature = 1
		}
		for i, c := range cells {
			sums.Gradient[k*terms+c.term] += weight * miss * c.value
			row := sums.Hessian[rowStart(k*terms+c.term):]
			for l := range k {
				addCells(row[l*terms:], cells, -weight*risks[k]*risks[l]*c.value)
			}
			addCells(row[k*terms:], cells[:i+1], weight*curvature*c.value)
		}
	}
}

func addCells(row []float64, cells []cell, scale float64) {
	for _, c := range cells {
		row[c.term] += scale * c.value
	}
}

// Penalise adds strength/2 times the squares of all coefficients but the intercepts.
func (b *Basis) Penalise(sums *Sums, coefficients []float64, strength float64) {
	for i, beta := range coefficients {
		if !b.IsIntercept(i) {
			sums.Loss += strength * beta * beta / 2
			sums.Gradient[i] += strength * beta
			sums.Hessian[rowStart(i)+i] += strength
		}
	}
}
