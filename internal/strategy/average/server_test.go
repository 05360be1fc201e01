package average

import (
	"math"
	"testing"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Two rounds with deltas 3 and then -1, worked by hand with beta1 = beta2 = 0.5 and tau = 1.
// The means are 1.5 and 0.25, and the squares start at 1.
func TestServerOptimizersByHand(t *testing.T) {
	adaptive := func(first, second float64) float64 { return 2*1.5/(math.Sqrt(first)+1) + 2*0.25/(math.Sqrt(second)+1) }
	for name, c := range map[string]struct {
		kind     string
		momentum float64
		want     float64
	}{
		"sgd":      {"sgd", 0, 2*3 + 2*-1},
		"momentum": {"sgd", 0.5, 2*3 + 2*(1.5-1)},
		"adagrad":  {"adagrad", 0, adaptive(1+9, 10+1)},
		"adam":     {"adam", 0, adaptive(0.5+4.5, 2.5+0.5)},
		"yogi":     {"yogi", 0, adaptive(1+4.5, 5.5-0.5)},
	} {
		settings := &job.Server{Type: c.kind, LearningRate: 2, Momentum: c.momentum, Beta1: 0.5, Beta2: 0.5, Tau: 1}
		s, weights := &server{}, []float32{0}
		s.step(settings, weights, []float32{3})
		s.step(settings, weights, []float32{-1})
		if math.Abs(float64(weights[0])-c.want) > 1e-6 {
			t.Errorf("%s: got %v, want %v", name, weights[0], c.want)
		}
	}
}

func TestMalformedUpdatesAreRefused(t *testing.T) {
	in, three := &Request{Weights: make([]float32, 3)}, tensor.Quantized{Values: make([]float32, 3)}
	if err := checkUpdate(in, &Update{Delta: three, Weight: 5, Seen: Seen{Rows: 5}}); err != nil {
		t.Error(err)
	}
	for name, out := range map[string]*Update{
		"shape":         {Delta: tensor.Quantized{Values: three.Values[:2]}, Weight: 5, Seen: Seen{Rows: 5}},
		"no rows":       {Delta: three, Weight: 1},
		"absurd rows":   {Delta: three, Weight: 1 << 40, Seen: Seen{Rows: 1 << 40}},
		"bought weight": {Delta: three, Weight: 1000, Seen: Seen{Rows: 5}},
		"negative loss": {Delta: three, Weight: 5, Seen: Seen{Rows: 5, Loss: -1}},
	} {
		if checkUpdate(in, out) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestASiteCannotChooseItsWeighting(t *testing.T) {
	for weighting, claimed := range map[string]int64{job.ByRows: 1, "uniform": 5} {
		p := &plan.Plan{Job: &job.Job{Strategy: job.Strategy{Weighting: weighting}}}
		if checkWeight(p, "a", &Update{Weight: claimed, Seen: Seen{Rows: 5}}) == nil {
			t.Errorf("a weight of %d passes under %s", claimed, weighting)
		}
	}
}
