package average

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
)

// server is the state of the optimizer that treats minus a round's delta as a gradient.
type server struct {
	Mean    []float32 `json:"mean"`
	Squares []float32 `json:"squares"`
}

// step follows Algorithm 2 of Reddi et al. 2021, which has no bias correction and starts the squares at tau².
func (s *server) step(o *job.Server, weights, delta []float32) {
	if o.Type == "sgd" && o.Momentum == 0 {
		kernel.AddScaled(weights, delta, float32(o.LearningRate))
		return
	}
	if s.Mean == nil {
		s.Mean = make([]float32, len(weights))
	}
	if o.Type == "sgd" {
		kernel.Mix(s.Mean, delta, float32(o.Momentum), 1)
		kernel.AddScaled(weights, s.Mean, float32(o.LearningRate))
		return
	}
	if s.Squares == nil {
		s.Squares = slices.Repeat([]float32{float32(o.Tau * o.Tau)}, len(weights))
	}
	kernel.Mix(s.Mean, delta, float32(o.Beta1), float32(1-o.Beta1))
	for i, d := range delta {
		v, square := float64(s.Squares[i]), float64(d)*float64(d)
		switch {
		case o.Type == "adagrad":
			v += square
		case o.Type == "adam":
			v = o.Beta2*v + (1-o.Beta2)*square
		case v != square: // yogi
			v -= math.Copysign((1-o.Beta2)*square, v-square)
		}
		s.Squares[i] = float32(v)
		weights[i] += float32(o.LearningRate * float64(s.Mean[i]) / (math.Sqrt(v) + o.Tau))
	}
}
