// Package loss holds what networks and sparse models minimise, one row at a time.
package loss

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
)

// Row returns one row's loss, and writes scale times its gradient by the scores.
// target is the row's class, or its standardised label. A binary task has one score.
type Row func(scores []float32, target float32, gradient []float32, scale float64) float64

// Of returns a loss by its name in a job file. With no name it is the task's usual one.
func Of(name string, task job.Task) Row {
	switch {
	case task == job.Regression:
		return squared
	case name == job.Hinge:
		return againstRest(hinge)
	case name == job.Squared:
		return againstRest(squared)
	case task == job.Binary:
		return logistic
	}
	return softmax
}

func logistic(scores []float32, target float32, gradient []float32, scale float64) float64 {
	z, y := float64(scores[0]), float64(target)
	tail := math.Exp(-math.Abs(z))
	risk := 1 / (1 + tail)
	if z < 0 {
		risk *= tail
	}
	gradient[0] = float32(scale * (risk - y))
	return max(z, 0) - z*y + math.Log1p(tail)
}

func softmax(scores []float32, target float32, gradient []float32, scale float64) float64 {
	largest, total, class := float64(slices.Max(scores)), 0.0, int(target)
	for k, z := range scores {
		e := math.Exp(float64(z) - largest)
		gradient[k], total = float32(e), total+e
	}
	gradient[class] -= float32(total)
	for k := range scores {
		gradient[k] *= float32(scale / total)
	}
	return math.Log(total) + largest - float64(scores[class])
}

// squared is half the squared error, so that its gradient is the error itself, as the others' is.
func squared(scores []float32, target float32, gradient []float32, scale float64) float64 {
	miss := float64(scores[0]) - float64(target)
	gradient[0] = float32(scale * miss)
	return miss * miss / 2
}

func hinge(scores []float32, sign float32, gradient []float32, scale float64) float64 {
	short := 1 - float64(sign*scores[0])
	if gradient[0] = 0; short > 0 {
		gradient[0] = -sign * float32(scale)
	}
	return max(0, short)
}

// againstRest sums a loss over the classes, with a target of 1 for the row's own and -1 for each other.
func againstRest(each Row) Row {
	return func(scores []float32, target float32, gradient []float32, scale float64) (total float64) {
		own := int(target)
		if len(scores) == 1 { // the event's
			own--
		}
		for k := range scores {
			sign := float32(-1)
			if k == own {
				sign = 1
			}
			total += each(scores[k:k+1], sign, gradient[k:k+1], scale)
		}
		return total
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
