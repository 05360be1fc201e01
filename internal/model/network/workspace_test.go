package network

import (
	"math"
	"slices"
	"testing"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel/kerneltest"
)

// A loss that the engine does not know, and that ties the rows together: the
// squared difference between two rows' scores. Its gradient by a linear model's
// weights is that difference times twice the difference of their inputs.
func TestCallersOwnLoss(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		w := must(New([]int{2}, nil, 1)).Borrow()
		weights := []float32{1, 2, 0.5}
		copy(w.Inputs(2), []float32{3, 1, 1, 0.5})
		scores := w.Forward(weights, newRandom())
		checkClose(t, "scores", scores, []float32{5.5, 2.5})

		gap := scores[0] - scores[1]
		into := []float32{100, 100, 100}
		w.Backward([]float32{2 * gap, -2 * gap}, into)
		checkClose(t, "100 plus the gradient", into, []float32{112, 103, 100})
	})
}

func TestBackwardIntoTheWeightsIsAStep(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		n := everyLayer()
		step := func(fused bool) []float32 {
			w, weights := n.Borrow(), n.Init(newRandom())
			defer w.Release()
			copy(w.Inputs(4), randomTable(4, n.input).inputs)
			w.Forward(weights, newRandom())
			into := weights
			if !fused {
				into = slices.Clone(weights)
			}
			w.Backward(randomTable(4, 3).inputs, into)
			return into
		}
		checkClose(t, "weights", step(true), step(false))
	})
}

func TestBorrowedWorkspacesAreDistinctAndReused(t *testing.T) {
	n := everyLayer()
	first, second := n.Borrow(), n.Borrow()
	if first == second {
		t.Fatal("one workspace was lent twice")
	}
	if first.Release(); n.Borrow() != first {
		t.Error("a released workspace was not lent again")
	}
}

func TestDropout(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		const units = 2003
		for _, rate := range []float64{0, 0.25, 0.9} {
			// With every weight 1 and an input of 0, each unit gives dropout a 1. The output
			// weights' gradient is then dropout's output, and the hidden biases' is its input's gradient.
			n := must(New([]int{1}, []job.Layer{denseLayer(units), dropoutLayer(rate)}, 1))
			w, weights, random := n.Borrow(), slices.Repeat([]float32{1}, n.Layout.Size), newRandom()
			run := func() (forward, backward []float32) {
				gradient := make([]float32, len(weights))
				clear(w.Inputs(1))
				w.Forward(weights, random)
				w.Backward([]float32{1}, gradient)
				return n.Layout.Parts[2].In(gradient), n.Layout.Parts[1].In(gradient)
			}
			forward, backward := run()

			want, dropped := make([]float32, units), 0.0
			for i, v := range forward {
				if v == 0 {
					dropped++
				} else {
					want[i] = float32(1 / (1 - rate))
				}
			}
			checkClose(t, "output", forward, want)
			checkClose(t, "gradient", backward, want)
			if share := dropped / units; math.Abs(share-rate) > 4*math.Sqrt(rate*(1-rate)/units) {
				t.Errorf("a rate of %g dropped a share of %g", rate, share)
			}
			if next, _ := run(); rate > 0 && slices.Equal(next, forward) {
				t.Errorf("rate %g: two batches had one mask", rate)
			}
			checkClose(t, "prediction", w.Forward(weights, nil), []float32{units + 1})
		}
	})
}
