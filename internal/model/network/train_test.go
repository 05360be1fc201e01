package network

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel/kerneltest"
)

var optimizers = map[string]job.Optimizer{
	"sgd":      {Type: "sgd"},
	"momentum": {Type: "sgd", Momentum: 0.9, WeightDecay: 0.01},
	"adam":     {Type: "adam", Beta1: 0.9, Beta2: 0.999, Eps: 1e-8},
	"adamw":    {Type: "adamw", Beta1: 0.9, Beta2: 0.999, Eps: 1e-8, WeightDecay: 0.01},
	"adagrad":  {Type: "adagrad", Eps: 1e-10},
	"adadelta": {Type: "adadelta", Rho: 0.9, Eps: 1e-6},
	"rmsprop":  {Type: "rmsprop", Rho: 0.99, Eps: 1e-8},
}

// newTraining is an epoch of plain SGD on random rows, in batches of four.
func newTraining(n *Network, task job.Task, rows int) *Training {
	examples := randomTable(rows, n.input)
	return &Training{
		Examples: examples, Rows: examples.all(), Task: task, Rate: 0.05, Random: newRandom(),
		Local: &job.Local{Epochs: 1, BatchSize: 4, Optimizer: optimizers["sgd"]},
	}
}

// watched shows a test each batch as it is read.
type watched struct {
	Examples
	see func(batch []int32)
}

func (e watched) Inputs(dst []float32, rows []int32) {
	e.see(rows)
	e.Examples.Inputs(dst, rows)
}

func TestBatchSizes(t *testing.T) {
	for _, c := range []struct {
		name                       string
		rows, batch, epochs, steps int
		want                       []int
	}{
		{"whole batches", 8, 4, 1, 0, []int{4, 4}},
		{"the last short batch is kept", 9, 4, 2, 0, []int{4, 4, 1, 4, 4, 1}},
		{"steps stop within an epoch", 9, 4, 0, 2, []int{4, 4}},
		{"steps run on into the next epoch", 9, 4, 0, 4, []int{4, 4, 1, 4}},
		{"a batch larger than the site", 3, math.MaxInt, 2, 0, []int{3, 3}},
		{"no rows", 0, 4, 0, 3, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := must(New([]int{2}, nil, 1))
			training := newTraining(n, job.Binary, c.rows)
			training.Local.BatchSize, training.Local.Epochs, training.Local.Steps = c.batch, c.epochs, c.steps
			var got []int
			training.Examples = watched{training.Examples, func(batch []int32) { got = append(got, len(batch)) }}
			// At zero weights and a zero rate, every row's loss is log 2.
			training.Rate = 0
			loss := must(n.Train(t.Context(), make([]float32, n.Layout.Size), training))
			if !slices.Equal(got, c.want) {
				t.Errorf("batches of %v, want %v", got, c.want)
			}
			if want := math.Ln2 * float64(min(1, c.rows)); !(math.Abs(loss-want) < 1e-12) {
				t.Errorf("loss = %g, want %g", loss, want)
			}
		})
	}
}

func TestEachEpochShufflesTheGivenRows(t *testing.T) {
	n := must(New([]int{2}, nil, 1))
	training := newTraining(n, job.Binary, 30)
	training.Rows, training.Local.Epochs = training.Rows[10:], 2
	rows := slices.Clone(training.Rows)
	var seen []int32
	training.Examples = watched{training.Examples, func(batch []int32) { seen = append(seen, batch...) }}
	must(n.Train(t.Context(), n.Init(newRandom()), training))

	first, second := seen[:len(rows)], seen[len(rows):]
	for _, epoch := range [][]int32{first, second} {
		if slices.IsSorted(epoch) || !slices.Equal(slices.Sorted(slices.Values(epoch)), rows) {
			t.Errorf("an epoch of %v is not a shuffle of %v", epoch, rows)
		}
	}
	if slices.Equal(first, second) {
		t.Error("both epochs had one order")
	}
	if !slices.Equal(training.Rows, rows) {
		t.Error("the caller's rows were reordered")
	}
}

// Sites share workspaces, so a task must not depend on the one before it.
func TestTasksLeaveNothingBehind(t *testing.T) {
	for name, optimizer := range optimizers {
		t.Run(name, func(t *testing.T) {
			train := func(n *Network, optimizer job.Optimizer, batch int) []float32 {
				weights, training := n.Init(newRandom()), newTraining(n, job.Multiclass, 7)
				training.Local.Optimizer, training.Local.BatchSize = optimizer, batch
				must(n.Train(t.Context(), weights, training))
				return weights
			}
			used := everyLayer()
			train(used, optimizers["adam"], 7)
			if !slices.Equal(train(used, optimizer, 3), train(everyLayer(), optimizer, 3)) {
				t.Error("a used workspace gave other weights than a new one")
			}
		})
	}
}

func TestNoAllocationPerBatch(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		for name, optimizer := range optimizers {
			n := everyLayer()
			weights, training := n.Init(newRandom()), newTraining(n, job.Multiclass, 5)
			training.Local.Optimizer, training.Local.Epochs = optimizer, 2
			if name != "sgd" { // which stays on the fused path
				training.Mu, training.Anchor, training.L1, training.L2 = 0.1, slices.Clone(weights), 0.01, 0.01
			}
			if got := testing.AllocsPerRun(3, func() { must(n.Train(t.Context(), weights, training)) }); got != 0 {
				t.Errorf("%s: a task of four batches allocates %g times", name, got)
			}
		}
	})
}

func TestBatchNormOnOneRowKeepsItsRunningStatistics(t *testing.T) {
	n := must(New([]int{3}, []job.Layer{denseLayer(4), batchNormLayer}, 1))
	before, weights := n.Init(newRandom()), n.Init(newRandom())
	must(n.Train(t.Context(), weights, newTraining(n, job.Binary, 1)))
	for _, part := range n.Layout.Parts {
		if moved := !slices.Equal(part.In(weights), part.In(before)); moved == part.Buffer {
			t.Errorf("%s moved: %t", part.Name, moved)
		}
	}
}

func TestConfidentScoresDoNotOverflowTheLoss(t *testing.T) {
	for task, biases := range map[job.Task][]float32{job.Binary: {1e4}, job.Multiclass: {-5e3, 5e3, 0}} {
		n := must(New([]int{1}, nil, len(biases)))
		weights := append(make([]float32, len(biases)), biases...)
		// One of the two rows is wrong by 10,000, and the other is right.
		if loss, err := n.Train(t.Context(), weights, newTraining(n, task, 2)); loss != 5e3 || err != nil {
			t.Errorf("%s: loss = %g, %v; want 5000", task, loss, err)
		}
	}
}

func TestDivergence(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		for _, c := range []struct {
			name          string
			rate          float64
			input         float32
			steps, atMost int
		}{
			{"a growing loss", 1e3, 1, 1000, 20},
			{"weights that overflow in the last step", 1e38, 1e3, 1, 1},
			{"an input that is not a number", 0.1, float32(math.NaN()), 1000, 1},
		} {
			for _, name := range []string{"sgd", "momentum"} {
				n := must(New([]int{1}, nil, 1))
				training, batches := newTraining(n, job.Regression, 1), 0
				training.Examples = watched{&table{[]float32{c.input}, []float32{1}, 1}, func([]int32) { batches++ }}
				training.Rate, training.Local = c.rate, &job.Local{Steps: c.steps, BatchSize: 1, Optimizer: optimizers[name]}
				if _, err := n.Train(t.Context(), n.Init(newRandom()), training); !errors.Is(err, ErrDiverged) || batches > c.atMost {
					t.Errorf("%s, %s: %v after %d batches, want ErrDiverged within %d", c.name, name, err, batches, c.atMost)
				}
			}
		}
	})
}

func TestCancellationStopsWithinABatch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	n := must(New([]int{2}, nil, 1))
	training, batches := newTraining(n, job.Binary, 100), 0
	training.Examples = watched{training.Examples, func([]int32) {
		if batches++; batches == 3 {
			cancel()
		}
	}}
	if _, err := n.Train(ctx, n.Init(newRandom()), training); !errors.Is(err, context.Canceled) || batches != 3 {
		t.Errorf("got %v after %d batches, want a cancellation after 3", err, batches)
	}
}

func TestOversizedBatchIsRefused(t *testing.T) {
	n := must(New([]int{100, 100, 1}, []job.Layer{convLayer(1000, 1, 1, "valid"), avgPoolLayer(100)}, 1))
	training := &Training{Rows: make([]int32, 100), Local: &job.Local{Epochs: 1, BatchSize: 100}}
	if _, err := n.Train(t.Context(), nil, training); err == nil || !strings.Contains(err.Error(), "lower local.batch_size") {
		t.Errorf("got %v, want advice on the batch size", err)
	}
}
