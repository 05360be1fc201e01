package tree

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/parallel"
)

// differentiate rounds some rows' gradients and hessians towards zero, by
// XGBoost's conventions, and returns the sum of their losses. A hessian never rounds to zero,
// so that a bin with rows in it is never taken for empty.
func (r *Rows) differentiate(from, to int) (loss float64) {
	spec, n := r.spec, len(r.labels)
	perGradient, perHessian := spec.scales()
	round := func(gradient, hessian float64) [2]int64 {
		return [2]int64{int64(gradient * perGradient), max(1, int64(hessian*perHessian))}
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
	weights, likelihoods := spec.ClassWeights, slices.Repeat([]float64{1}, len(spec.ClassWeights))
	outputs, risks := len(spec.Base), make([]float64, len(weights))
	var odds []float64 // against the event
	if outputs == 1 {
		odds = new([chunkRows]float64)[:to-from]
		expOfMinus(odds, r.Margins[from:to])
	}
	for i, label := range r.labels[from:to] {
		class, row := int(label), from+i
		weight, likelihood := weights[class], 0.0
		if odds != nil {
			p := 1 / (1 + odds[i])
			r.pairs[row], likelihood = round(weight*(p-label), weight*p*(1-p)), math.Abs(1-label-p)
		} else {
			Softmax(risks, r.Margins[row*outputs:][:outputs])
			for k, p := range risks {
				r.pairs[k*n+row] = round(weight*p, weight*2*p*(1-p))
			}
			likelihood = risks[class]
			r.pairs[class*n+row] = round(weight*(likelihood-1), weight*2*likelihood*(1-likelihood))
		}
		if likelihoods[class] *= likelihood + 1e-16; likelihoods[class] < 1e-280 {
			loss, likelihoods[class] = loss-weight*math.Log(likelihoods[class]), 1
		}
	}
	for class, likelihood := range likelihoods {
		loss -= weights[class] * math.Log(likelihood)
	}
	return max(0, loss)
}

const expSteps = 256

var expTable = func() (powers [expSteps]float64) {
	for i := range powers {
		powers[i] = math.Exp2(float64(i) / expSteps)
	}
	return powers
}()

// expOfMinus sets dst[i] = exp(-x[i]), to 12 digits, for |x[i]| up to 700; beyond that it
// gives the value at 700. Calling math.Exp for every row and tree was a tenth of boosting's time.
func expOfMinus(dst, x []float64) {
	const toInteger = 0x1.8p52 // adding it leaves a number's nearest integer in the low bits
	for i, v := range x[:len(dst)] {
		if math.Abs(v) > 700 {
			v = math.Copysign(700, v)
		}
		shifted := toInteger - v*(expSteps/math.Ln2)
		steps, rest := math.Float64bits(shifted), -v-(shifted-toInteger)*(math.Ln2/expSteps)
		power := math.Float64frombits(math.Float64bits(expTable[steps%expSteps]) + steps/expSteps<<52)
		dst[i] = power * (1 + rest*(1+rest*(0.5+rest*(1.0/6))))
	}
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
	goesLeft [maxBins]uint8 // by bin
	column   int            // where its column starts
	right    int32
}

// Advance adds boosted trees that were grown on these bins to the margins. It
// gives exactly what Add does, without going back to the table.
func (r *Rows) Advance(g *Grove) {
	nodes, depths := make([]binnedNode, len(g.Feature)), make([]int, len(g.Feature))
	for i, column := range g.Feature {
		n := &nodes[i]
		if n.right = int32(i); column == none {
			continue
		}
		left, bins := g.Next[i], g.leftBins(int32(i), &r.spec.Bins.Columns[column])
		for bin := range n.goesLeft {
			n.goesLeft[bin] = uint8(bins.has(uint8(bin)))
		}
		n.column, n.right, depths[left], depths[left+1] = int(column)*len(r.labels), left+1, depths[i]+1, depths[i]+1
	}
	const block = 512
	depth, outputs := slices.Max(depths), len(r.spec.Base)
	parallel.Chunks(r.threads, len(r.labels), block, func(from, to int) {
		var room [block]int32
		at := room[:to-from]
		for t, root := range g.Roots {
			for i := range at {
				at[i] = root
			}
			for range depth { // a step for all rows at a time, so that none waits for its own last step
				descend(at, nodes, r.byColumn[from:])
			}
			margins, next, values := r.Margins[from*outputs+int(g.Outputs[t]):], g.Next, g.Values
			for i, leaf := range at {
				margins[i*outputs] += float64(values[next[leaf]])
			}
		}
	})
}

//go:noinline
func descend(at []int32, nodes []binnedNode, bins []uint8) {
	for i, node := range at {
		n := &nodes[node]
		at[i] = n.right - int32(n.goesLeft[bins[n.column+i]])
	}
}
