package sparse

import (
	"context"
	"slices"

	"github.com/consort-fl/consort/internal/data/libsvm"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/model/loss"
)

// Vector is the weights of some keys, or a gradient by them, with the bias apart.
type Vector struct {
	Bias   []float32 // one per output
	Values []float32
}

// Pull fetches the weights of some keys, which are in order.
type Pull func(ctx context.Context, keys []uint32) (Vector, error)

// Batch is some rows, with the keys that they need.
type Batch struct {
	libsvm.Rows          // after Localize, each index is a position in Keys
	Keys        []uint32 // each once, and in order, which hides the row that it came from
}

// Score writes one row's scores, given the weights of the batch's keys.
func (b *Batch) Score(scores []float32, row int, weights Vector) {
	positions, values := b.Row(row)
	values, outputs := values[:len(positions)], len(weights.Bias)
	if outputs == 1 {
		sum := weights.Bias[0]
		for i, at := range positions {
			sum += values[i] * weights.Values[at]
		}
		scores[0] = sum
		return
	}
	copy(scores, weights.Bias)
	for i, at := range positions {
		kernel.AddScaled(scores[:outputs], weights.Values[int(at)*outputs:][:outputs], values[i])
	}
}

// Gradient returns the sum of the rows' losses, and its gradient in new memory. The
// batch's labels must be targets. classWeights is nil for all 1.
func (b *Batch) Gradient(weights Vector, rowLoss loss.Row, classWeights []float64) (total float64, gradient Vector) {
	outputs := len(weights.Bias)
	floats := make([]float32, outputs+len(weights.Values))
	gradient = Vector{floats[:outputs], floats[outputs:]}
	// Each stage is a long chain of dependent steps. Taking a few rows through it together lets their chains overlap.
	const together = 16
	scores, slopes := make([]float32, together*outputs), make([]float32, together*outputs)
	for first := 0; first < b.Len(); first += together {
		targets := b.Labels[first:min(first+together, b.Len())]
		for i := range targets {
			b.Score(scores[i*outputs:], first+i, weights)
		}
		for i, target := range targets {
			weight := 1.0
			if classWeights != nil {
				weight = classWeights[int(target)]
			}
			total += weight * rowLoss(scores[i*outputs:][:outputs], float32(target), slopes[i*outputs:][:outputs], weight)
		}
		for i := range targets {
			b.addRow(gradient, first+i, slopes[i*outputs:][:outputs])
		}
	}
	return total, gradient
}

func (b *Batch) addRow(gradient Vector, row int, slopes []float32) {
	positions, values := b.Row(row)
	values, outputs := values[:len(positions)], len(slopes)
	if outputs == 1 {
		slope := slopes[0]
		gradient.Bias[0] += slope
		for i, at := range positions {
			gradient.Values[at] += slope * values[i]
		}
		return
	}
	kernel.AddScaled(gradient.Bias, slopes, 1)
	for i, at := range positions {
		kernel.AddScaled(gradient.Values[int(at)*outputs:][:outputs], slopes, values[i])
	}
}

// Merge adds two gradients, each by its own keys.
func Merge(aKeys []uint32, a Vector, bKeys []uint32, b Vector) (keys []uint32, sum Vector) {
	outputs := len(a.Bias)
	keys = make([]uint32, 0, len(aKeys)+len(bKeys))
	sum = Vector{slices.Clone(a.Bias), make([]float32, len(a.Values)+len(b.Values))}
	for k, value := range b.Bias {
		sum.Bias[k] += value
	}
	add := func(from []float32, at int) {
		for k, value := range from[at*outputs:][:outputs] {
			sum.Values[(len(keys)-1)*outputs+k] += value
		}
	}
	for i, j := 0, 0; i < len(aKeys) || j < len(bKeys); {
		if i < len(aKeys) && (j == len(bKeys) || aKeys[i] <= bKeys[j]) {
			keys = append(keys, aKeys[i])
			add(a.Values, i)
			i++
		} else {
			keys = append(keys, bKeys[j])
		}
		if j < len(bKeys) && bKeys[j] == keys[len(keys)-1] {
			add(b.Values, j)
			j++
		}
	}
	sum.Values = sum.Values[:len(keys)*outputs]
	return keys, sum
}
