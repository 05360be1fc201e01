package network

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
)

// rowLoss returns one row's loss, and writes scale times its gradient by the scores.
type rowLoss func(scores []float32, target float32, gradient []float32, scale float64) float64

var losses = map[job.Task]rowLoss{job.Binary: binaryLoss, job.Multiclass: softmaxLoss, job.Regression: squaredLoss}

func binaryLoss(scores []float32, target float32, gradient []float32, scale float64) float64 {
	z, y := float64(scores[0]), float64(target)
	gradient[0] = float32(scale * (logistic(z) - y))
	return max(z, 0) - z*y + math.Log1p(math.Exp(-math.Abs(z)))
}

func softmaxLoss(scores []float32, target float32, gradient []float32, scale float64) float64 {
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

// squaredLoss is half the squared error, so that its gradient is the error itself, as the others' is.
func squaredLoss(scores []float32, target float32, gradient []float32, scale float64) float64 {
	miss := float64(scores[0]) - float64(target)
	gradient[0] = float32(scale * miss)
	return miss * miss / 2
}
