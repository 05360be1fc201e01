package sparse

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/consort-fl/consort/internal/tensor"
)

// Weights is a finished model: the features that have a weight other than 0. It never changes.
type Weights struct {
	Indices []uint32  `json:"indices"` // ascending
	Values  []float32 `json:"values"`
	Bias    []float32 `json:"bias"`

	indexing  sync.Once
	positions []uint32 // open addressing: each a position in Indices, counted from 1
}

// The tensors of a model file.
const (
	indexTensor  = "index"
	weightTensor = "weight"
	biasTensor   = "bias"
)

// Tensors returns the weights as a model file holds them.
func (w *Weights) Tensors() []tensor.Tensor {
	return []tensor.Tensor{tensor.Of(indexTensor, w.Indices), tensor.Of(weightTensor, w.Values, len(w.Indices), len(w.Bias)), tensor.Of(biasTensor, w.Bias)}
}

// Import is the reverse of Tensors.
func Import(file tensor.File, outputs int) (*Weights, error) {
	w := &Weights{}
	if err := cmp.Or(tensor.Read(file, indexTensor, &w.Indices), tensor.Read(file, weightTensor, &w.Values), tensor.Read(file, biasTensor, &w.Bias)); err != nil {
		return nil, err
	}
	return w, w.Check(outputs)
}

// HighestIndex is that of the last weight, or 0.
func (w *Weights) HighestIndex() uint32 {
	if len(w.Indices) == 0 {
		return 0
	}
	return w.Indices[len(w.Indices)-1]
}

// Check reports whether weights that came from elsewhere are well formed.
func (w *Weights) Check(outputs int) error {
	if len(w.Bias) != outputs || len(w.Values) != outputs*len(w.Indices) || !Ascending(w.Indices) {
		return errors.New("its indices are out of order, or do not fit its weights")
	}
	return nil
}

// Ascending reports whether each number is above the one before.
func Ascending(numbers []uint32) bool {
	for i := 1; i < len(numbers); i++ {
		if numbers[i-1] >= numbers[i] {
			return false
		}
	}
	return true
}

// FromDense takes the weights of every index in turn, and then the bias.
func FromDense(dense []float32, outputs int) *Weights {
	w := &Weights{Bias: dense[len(dense)-outputs:]}
	for index := range len(dense)/outputs - 1 {
		if values := dense[index*outputs:][:outputs]; slices.ContainsFunc(values, func(v float32) bool { return v != 0 }) {
			w.Indices, w.Values = append(w.Indices, uint32(index)), append(w.Values, values...)
		}
	}
	return w
}

// Dense is the reverse of FromDense, for the indices below a number of inputs.
func (w *Weights) Dense(inputs int) []float32 {
	outputs := len(w.Bias)
	dense := make([]float32, inputs*outputs, (inputs+1)*outputs)
	for i, index := range w.Indices {
		if int(index) < inputs {
			copy(dense[int(index)*outputs:], w.Values[i*outputs:][:outputs])
		}
	}
	return append(dense, w.Bias...)
}

// place returns where the position of a key's index is, or belongs.
func (w *Weights) place(key uint32) *uint32 {
	index := Index(key)
	for at := PartitionOf(key, len(w.positions)); ; at++ {
		if at == len(w.positions) {
			at = 0
		}
		if position := w.positions[at]; position == 0 || w.Indices[position-1] == index {
			return &w.positions[at]
		}
	}
}

// Pull is a Pull that cannot fail.
func (w *Weights) Pull(_ context.Context, keys []uint32) (Vector, error) {
	w.indexing.Do(func() {
		w.positions = make([]uint32, 2*len(w.Indices)+1)
		for i, index := range w.Indices {
			*w.place(Key(index)) = uint32(i + 1)
		}
	})
	outputs := len(w.Bias)
	values := make([]float32, len(keys)*outputs)
	for i, key := range keys {
		if position := int(*w.place(key)); position > 0 {
			copy(values[i*outputs:], w.Values[(position-1)*outputs:][:outputs])
		}
	}
	return Vector{w.Bias, values}, nil
}
