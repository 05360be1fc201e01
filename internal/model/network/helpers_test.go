package network

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/tensor"
)

var (
	reluLayer      = job.Layer{ReLU: &job.Plain{}}
	tanhLayer      = job.Layer{Tanh: &job.Plain{}}
	flattenLayer   = job.Layer{Flatten: &job.Plain{}}
	batchNormLayer = job.Layer{BatchNorm: &job.BatchNorm{Momentum: 0.1, Eps: 1e-5}}
)

func denseLayer(units int) job.Layer      { return job.Layer{Dense: &job.Dense{Units: units}} }
func dropoutLayer(rate float64) job.Layer { return job.Layer{Dropout: &job.Dropout{Rate: rate}} }
func maxPoolLayer(size int) job.Layer     { return job.Layer{MaxPool: &job.Pool{Size: size}} }
func avgPoolLayer(size int) job.Layer     { return job.Layer{AvgPool: &job.Pool{Size: size}} }

func groupNormLayer(groups int) job.Layer {
	return job.Layer{GroupNorm: &job.GroupNorm{Groups: groups, Eps: 1e-5}}
}

func convLayer(filters, kernel, stride int, padding string) job.Layer {
	return job.Layer{Conv2D: &job.Conv2D{Filters: filters, Kernel: kernel, Stride: stride, Padding: padding}}
}

// everyLayer is a network of three outputs with a layer of each kind.
func everyLayer() *Network {
	return must(New([]int{6, 5, 2}, []job.Layer{
		convLayer(4, 3, 1, "same"), batchNormLayer, reluLayer, maxPoolLayer(2),
		convLayer(6, 2, 1, "1"), groupNormLayer(2), {LeakyReLU: &job.LeakyReLU{Slope: 0.1}}, avgPoolLayer(2),
		flattenLayer, dropoutLayer(0.2), denseLayer(7), tanhLayer, {Sigmoid: &job.Plain{}},
	}, 3))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func floats(t tensor.Tensor) []float32 { return must(tensor.Values[float32](t)) }

func checkClose(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= 1e-5*max(1, math.Abs(float64(want[i])))) {
			t.Errorf("%s[%d] = %g, want %g", what, i, got[i], want[i])
			return
		}
	}
}

// table is examples in memory.
type table struct {
	inputs, targets []float32
	width           int
}

// randomTable has normal inputs, and the targets 0 and 1 in turn.
func randomTable(rows, width int) *table {
	random, e := newRandom(), &table{inputs: make([]float32, rows*width), width: width}
	for i := range e.inputs {
		e.inputs[i] = float32(random.NormFloat64())
	}
	for i := range rows {
		e.targets = append(e.targets, float32(i%2))
	}
	return e
}

func (e *table) all() []int32 {
	rows := make([]int32, len(e.targets))
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (e *table) Inputs(dst []float32, rows []int32) {
	for i, row := range rows {
		copy(dst[i*e.width:], e.inputs[int(row)*e.width:][:e.width])
	}
}

func (e *table) Targets(dst []float32, rows []int32) {
	for i, row := range rows {
		dst[i] = e.targets[row]
	}
}
