package model

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/sparse"
	"github.com/consort-fl/consort/internal/tensor"
)

// sparseModel has three classes, and weights for the indices 1 and 4.
func sparseModel(strategy string, width uint32) *Model {
	schema := &data.Schema{Rules: job.Rules{Task: job.Multiclass}, Sparse: &data.SparseShape{Width: width}, Classes: []string{"1", "2", "3"}}
	design := must(NewDesign(parseJob("linear\nstrategy: "+strategy), schema))
	weights := &sparse.Weights{Indices: []uint32{1, 4}, Values: []float32{1, 0, 0, 0, -1, 2}, Bias: []float32{0, 0.5, 0}}
	return &Model{Design: design, Parameters: *design.Adopt(Parameters{Sparse: weights})}
}

func TestSparseFileHoldsOnlyWeightsThatAreNotZero(t *testing.T) {
	rows := job.File(save(t, []byte("1 1:2 3:7\n2\n3 4:1 1:1 100:5\n")))
	var want []float64
	for _, scores := range [][3]float64{{2, 0.5, 0}, {0, 0.5, 0}, {1, -0.5, 2}} {
		for _, score := range scores {
			want = append(want, math.Exp(score)/(math.Exp(scores[0])+math.Exp(scores[1])+math.Exp(scores[2])))
		}
	}
	for strategy, width := range map[string]uint32{job.FedAvg: 1000, job.ParameterServer: math.MaxUint32} {
		trained := sparseModel(strategy, width)
		content := must(trained.File()).Bytes()
		loaded := must(Parse(content))
		if !slices.Equal(loaded.Sparse.Indices, []uint32{1, 4}) || len(content) > 1000 {
			t.Errorf("%s: %d bytes hold the indices %v", strategy, len(content), loaded.Sparse.Indices)
		}
		if !bytes.Equal(must(loaded.File()).Bytes(), content) || loaded.SHA256() != trained.SHA256() {
			t.Errorf("%s: saving it again gave another file or hash", strategy)
		}
		for _, m := range []*Model{trained, loaded} {
			var got []float64
			must(m.PredictSource(t.Context(), File{Source: rows}, 2, func(p Prediction) error {
				got = append(got, p.Probabilities...)
				return nil
			}))
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
				t.Errorf("%s: got %v, want %v", strategy, got, want)
			}
		}
	}
}

func TestSparseFileIsAsWideAsItsWeights(t *testing.T) {
	m := sparseModel(job.ParameterServer, 2)
	if got := must(Parse(must(m.File()).Bytes())).Schema.Sparse.Width; got != 4 || m.Schema.Sparse.Width != 2 {
		t.Errorf("the file's width is %d, and the model's %d", got, m.Schema.Sparse.Width)
	}
}

func TestDamagedSparseFilesAreRefused(t *testing.T) {
	set := func(at int, t tensor.Tensor) func(*tensor.File) { return func(f *tensor.File) { f.Tensors[at] = t } }
	for name, c := range map[string]struct {
		damage func(*tensor.File)
		want   string
	}{
		"no bias":            {func(f *tensor.File) { f.Tensors = f.Tensors[:2] }, `lacks the tensor "bias"`},
		"indices in reverse": {set(0, tensor.Of("index", []uint32{4, 1})), "out of order"},
		"a repeated index":   {set(0, tensor.Of("index", []uint32{4, 4})), "out of order"},
		"a missing index":    {set(0, tensor.Of("index", []uint32{4})), "do not fit"},
		"an index too high":  {set(0, tensor.Of("index", []uint32{1, 10})), "past its width"},
		"signed indices":     {set(0, tensor.Of("index", []int32{1, 4})), "I32"},
		"a short bias":       {set(2, tensor.Of("bias", []float32{1})), "do not fit"},
		"a NaN":              {set(1, tensor.Of("weight", []float32{5: float32(math.NaN())}, 2, 3)), "not finite"},
		"no width": {func(f *tensor.File) {
			f.Metadata[designKey] = strings.Replace(f.Metadata[designKey], `{"width":9}`, "null", 1)
		}, "description is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			file := must(sparseModel(job.ParameterServer, 9).File())
			c.damage(&file)
			checkRefused(t, save(t, file.Bytes()), c.want)
		})
	}
}
