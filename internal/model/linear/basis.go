// Package linear is exact linear, logistic and softmax regression, in float64.
// It knows nothing of sites: Newton's method needs only sums over rows.
package linear

import (
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
)

// MaxCoefficients bounds a fit, whose Hessian grows with their square.
const MaxCoefficients = 2000

// Basis is the terms of a regression: an intercept, each standardised number, and each
// level of a category but its most frequent. Coefficients run by output, then by term.
// With classes, an output is one class's log odds against the first.
type Basis struct {
	schema  *data.Schema
	columns []data.Feature
	terms   []term
	termOf  [][]int // by column, then level; a number has one level. A level without a term has 0
	leader  []int   // by column: the reference level
	outputs int
}

// term is a column's level: a slot of a category, or one past them for a missing value.
type term struct{ column, level int }

// NewBasis takes the training rows in all, and in each slot of each categorical column.
func NewBasis(schema *data.Schema, rows int64, slotRows [][]int64) *Basis {
	b := &Basis{schema: schema, columns: schema.RawColumns(), terms: []term{{column: -1}}, outputs: max(1, len(schema.Classes)-1)}
	for c, column := range b.columns {
		levelRows, leader := []int64{rows}, -1
		if column.Categorical {
			levelRows = append(slices.Clone(slotRows[c]), rows)
			for _, count := range slotRows[c] {
				levelRows[len(levelRows)-1] -= count
			}
			leader = slices.Index(levelRows, slices.Max(levelRows))
		}
		termOf := make([]int, len(levelRows))
		for level, count := range levelRows {
			if count > 0 && level != leader {
				termOf[level], b.terms = len(b.terms), append(b.terms, term{c, level})
			}
		}
		b.termOf, b.leader = append(b.termOf, termOf), append(b.leader, leader)
	}
	return b
}

// Len is the number of coefficients.
func (b *Basis) Len() int { return b.outputs * len(b.terms) }

// IsIntercept reports whether a coefficient is an output's intercept.
func (b *Basis) IsIntercept(coefficient int) bool { return coefficient%len(b.terms) == 0 }

// Widest names the column with the most levels.
func (b *Basis) Widest() string {
	return slices.MaxFunc(b.columns, func(x, y data.Feature) int { return x.Slots() - y.Slots() }).Name
}

func (b *Basis) name(t term) string {
	if t.column < 0 {
		return "(intercept)"
	}
	column := &b.columns[t.column]
	if column.Categorical {
		return fmt.Sprintf("%s=%s", column.Name, append(slices.Clone(column.Categories), "(other)", "(missing)")[t.level])
	}
	name := column.Name
	if slices.ContainsFunc(b.schema.Transforms(name), func(t job.Transform) bool { return t.Log1p != nil }) {
		return "log1p(" + name + ")"
	}
	return name
}

// Names returns the names of some coefficients' terms, each once.
func (b *Basis) Names(coefficients []int) (names []string) {
	for _, i := range coefficients {
		if name := b.name(b.terms[i%len(b.terms)]); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// eachInput visits each input of the network that runs a linear model, with the term that it stands
// for. There a missing category sets no input, so each of its inputs is relative to that level's term.
func (b *Basis) eachInput(visit func(input, term, missingTerm int)) (inputs int) {
	for c, column := range b.columns {
		levels, missing := b.termOf[c], 0
		if column.Categorical {
			levels, missing = levels[:column.Inputs()], levels[len(levels)-1]
		}
		for _, term := range levels {
			visit(inputs, term, missing)
			inputs++
		}
	}
	return inputs
}

// Weights returns the network weights that predict as the coefficients do.
func (b *Basis) Weights(coefficients []float64) []float32 {
	width, inputs := b.schema.Outputs(), b.eachInput(func(int, int, int) {})
	weights := make([]float32, (inputs+1)*width)
	for output := range b.outputs {
		beta, k := slices.Clone(coefficients[output*len(b.terms):][:len(b.terms)]), output+width-b.outputs
		bias := beta[0]
		beta[0] = 0 // now it stands for the levels that have no term
		for c, column := range b.columns {
			if column.Categorical {
				bias += beta[b.termOf[c][column.Slots()]]
			}
		}
		b.eachInput(func(input, term, missing int) { weights[input*width+k] = float32(beta[term] - beta[missing]) })
		weights[inputs*width+k] = float32(bias)
	}
	return weights
}

// Coefficients is the reverse of Weights.
func (b *Basis) Coefficients(weights []float32) []float64 {
	width, coefficients := b.schema.Outputs(), make([]float64, b.Len())
	for output := range b.outputs {
		beta, input := coefficients[output*len(b.terms):], 0
		weight := func(input int) float64 {
			if width == 1 {
				return float64(weights[input])
			}
			return float64(weights[input*width+output+1]) - float64(weights[input*width])
		}
		beta[0] = weight(len(weights)/width - 1)
		for c, column := range b.columns {
			effect := func(level int) float64 {
				if level < 0 || level >= column.Inputs() {
					return 0
				}
				return weight(input + level)
			}
			beta[0] += effect(b.leader[c])
			for level, term := range b.termOf[c] {
				if term != 0 {
					beta[term] = effect(level) - effect(b.leader[c])
				}
			}
			input += column.Inputs()
		}
	}
	return coefficients
}
