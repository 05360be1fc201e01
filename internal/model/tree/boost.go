package tree

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/loss"
)

// differentiate finds some rows' gradients and hessians, by XGBoost's
// conventions and to its precision, and returns the sum of their losses. A hessian never rounds to zero,
// so that a bin with rows in it is never taken for empty.
func (r *Rows) differentiate(from, to int) (total float64) {
	spec, n := r.spec, len(r.labels)
	perGradient, perHessian := spec.scales()
	round := func(gradient, hessian float64) pair {
		return pair{float32(gradient * perGradient), float32(hessian*perHessian + 1)}
	}
	if spec.Task == job.Regression {
		for i := from; i < to; i++ {
			miss := spec.Base[0] - r.labels[i]
			if r.Margins != nil {
				miss = r.Margins[i] - r.labels[i]
			}
			r.pairs[i], total = round(min(max(miss, -spec.Bound), spec.Bound), 1), total+miss*miss
		}
		return total
	}

	// Multiplying a class's likelihoods takes one logarithm for many rows.
	weights, likelihoods := spec.ClassWeights, slices.Repeat([]float64{1}, len(spec.ClassWeights))
	observe := func(class int, likelihood float64) {
		if likelihoods[class] *= likelihood + 1e-16; likelihoods[class] < 1e-280 {
			total, likelihoods[class] = total-weights[class]*math.Log(likelihoods[class]), 1
		}
	}
	if outputs := len(spec.Base); outputs == 1 {
		var room [chunkRows]float64
		odds := room[:to-from]
		expOfMinus(odds, r.Margins[from:to])
		differentiateBinary(r.pairs[from:to], odds, r.labels[from:to], [2]float64(weights), perGradient, perHessian)
		for i, label := range r.labels[from:to] {
			observe(int(label), odds[i])
		}
	} else {
		risks := make([]float64, outputs)
		for row := from; row < to; row++ {
			class := int(r.labels[row])
			weight := weights[class]
			loss.Softmax(risks, r.Margins[row*outputs:][:outputs])
			for k, p := range risks {
				r.pairs[k*n+row] = round(weight*p, weight*2*p*(1-p))
			}
			p := risks[class]
			r.pairs[class*n+row] = round(weight*(p-1), weight*2*p*(1-p))
			observe(class, p)
		}
	}
	for class, likelihood := range likelihoods {
		total -= weights[class] * math.Log(likelihood)
	}
	return max(0, total)
}

// differentiateBinary replaces each row's odds against the event by its label's likelihood. Apart, its loop keeps all in registers.
//
//go:noinline
func differentiateBinary(pairs []pair, odds, labels []float64, weights [2]float64, perGradient, perHessian float64) {
	odds, labels = odds[:len(pairs)], labels[:len(pairs)]
	for i, label := range labels {
		p, weight := 1/(1+odds[i]), weights[int(label)&1]
		pairs[i], odds[i] = pair{float32(weight * (p - label) * perGradient), float32(weight*p*(1-p)*perHessian + 1)}, math.Abs(1-label-p)
	}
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
