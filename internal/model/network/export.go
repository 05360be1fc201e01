package network

import (
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/tensor"
)

// Export returns the weights as named tensors in PyTorch's layout.
func (n *Network) Export(flat []float32) []tensor.Tensor {
	tensors := make([]tensor.Tensor, len(n.weights))
	for i, w := range n.weights {
		ours := w.In(flat)
		theirs := make([]float32, len(ours))
		w.eachExported(func(their, our int) { theirs[their] = ours[our] })
		tensors[i] = tensor.Of(w.Name, theirs, w.exportedShape()...)
	}
	return tensors
}

// Import is the reverse of Export.
func (n *Network) Import(file tensor.File) ([]float32, error) {
	for _, w := range n.weights {
		if t, _ := file.Find(w.Name); !slices.Equal(t.Shape, w.exportedShape()) {
			return nil, fmt.Errorf("its layers need a tensor %q of shape %v", w.Name, w.exportedShape())
		}
	}
	flat := make([]float32, n.Layout.Size)
	for _, w := range n.weights {
		t, _ := file.Find(w.Name)
		theirs, err := tensor.Values[float32](t)
		if err != nil {
			return nil, err
		}
		ours := w.In(flat)
		w.eachExported(func(their, our int) { ours[our] = theirs[their] })
	}
	return flat, nil
}

func (w *weight) axes() []int {
	if w.order == nil {
		return []int{0}
	}
	return w.order
}

func (w *weight) exportedShape() (shape []int) {
	for _, axis := range w.axes() {
		shape = append(shape, w.Shape[axis])
	}
	return shape
}

// eachExported calls visit with every element's position in PyTorch's layout and in ours.
func (w *weight) eachExported(visit func(their, our int)) {
	their := 0
	var walk func(axes []int, our int)
	walk = func(axes []int, our int) {
		if len(axes) == 0 {
			visit(their, our)
			their++
			return
		}
		step := tensor.Size(w.Shape[axes[0]+1:])
		for i := range w.Shape[axes[0]] {
			walk(axes[1:], our+i*step)
		}
	}
	walk(w.axes(), 0)
}
