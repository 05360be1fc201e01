package tree

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/parallel"
)

// differentiate rounds some rows' gradients and hessians, by XGBoost's
// conventions, and returns the sum of their losses. A hessian never rounds to zero,
// so that a bin with rows in it is never taken for empty.
func (r *Rows) differentiate(from, to int) (loss float64) {
	spec, n := r.spec, len(r.labels)
	perGradient, perHessian := spec.scales()
	round := func(gradient, hessian float64) [2]int64 {
		return [2]int64{int64(math.RoundToEven(gradient * perGradient)), max(1, int64(math.RoundToEven(hessian*perHessian)))}
	}
	if spec.Task == job.Regression {
		for i := from; i < to; i++ {
			miss := spec.Base[0] - r.labels[i]
			if r.Margins != nil {
				miss = r.Margins[i] - r.labels[i]
			}
			r.pairs[i], loss = round(min(max(miss, -spec.Bound), spec.Bound), 1), loss+miss*miss
		}
		return loss
	}

	// Multiplying a class's likelihoods takes one logarithm for many rows.
	likelihoods := slices.Repeat([]float64{1}, len(spec.ClassWeights))
	flush := func(class int) {
		loss, likelihoods[class] = loss-spec.ClassWeights[class]*math.Log(likelihoods[class]), 1
	}
	outputs, risks := len(spec.Base), make([]float64, len(spec.ClassWeights))
	for i := from; i < to; i++ {
		class := int(r.labels[i])
		weight := spec.ClassWeights[class]
		if spec.Task == job.Binary {
			p := 1 / (1 + math.Exp(-r.Margins[i]))
			r.pairs[i], risks[0], risks[1] = round(weight*(p-r.labels[i]), weight*p*(1-p)), 1-p, p
		} else {
			Softmax(risks, r.Margins[i*outputs:][:outputs])
			for k, p := range risks {
				r.pairs[k*n+i] = round(weight*p, weight*2*p*(1-p))
			}
			p := risks[class]
			r.pairs[class*n+i] = round(weight*(p-1), weight*2*p*(1-p))
		}
		if likelihoods[class] *= max(risks[class], 1e-16); likelihoods[class] < 1e-280 {
			flush(class)
		}
	}
	for class := range likelihoods {
		flush(class)
	}
	return loss
}

// Softmax turns scores into probabilities. The two may be the same slice.
func Softmax(probabilities, scores []float64) {
	largest, total := slices.Max(scores), 0.0
	for k, score := range scores {
		probabilities[k] = math.Exp(score - largest)
		total += probabilities[k]
	}
	for k := range probabilities {
		probabilities[k] /= total
	}
}

// binnedNode is a node as the rows' bins see it. A leaf sends every row back to itself.
type binnedNode struct {
	left          binSet
	column, right int32
}

// Advance adds boosted trees that were grown on these bins to the margins. It
// gives exactly what Add does, without going back to the table.
func (r *Rows) Advance(g *Grove) {
	nodes, depths := make([]binnedNode, len(g.Feature)), make([]int, len(g.Feature))
	for i, column := range g.Feature {
		if nodes[i].right = int32(i); column != none {
			left := g.Next[i]
			nodes[i] = binnedNode{g.leftBins(int32(i), &r.spec.Bins.Columns[column]), column, left + 1}
			depths[left], depths[left+1] = depths[i]+1, depths[i]+1
		}
	}
	const block = 512
	depth, stride, outputs := slices.Max(depths), len(r.spec.Bins.Columns), len(r.spec.Base)
	parallel.Chunks(r.threads, len(r.labels), block, func(from, to int) {
		var room [block]int32
		at, binned := room[:to-from], r.binned[from*stride:]
		for t, root := range g.Roots {
			for i := range at {
				at[i] = root
			}
			for range depth { // a step for all rows at a time, so that none waits for its own last step
				for i, node := range at {
					n := &nodes[node]
					at[i] = n.right - n.left.has(binned[i*stride+int(n.column)])
				}
			}
			for i, leaf := range at {
				r.Margins[(from+i)*outputs+int(g.Outputs[t])] += float64(g.Values[g.Next[leaf]])
			}
		}
	})
}
