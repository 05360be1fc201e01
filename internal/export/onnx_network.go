package export

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/export/onnx"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/tensor"
)

// image declares the input of a model of images.
func (g *graph) image() onnx.Value {
	shape := g.model.Schema.Image
	g.usage = []string{fmt.Sprintf("It takes image: bytes from 0 to 255 (uint8), of shape rows x %d x %d x %d, with the channel last.", shape[0], shape[1], shape[2])}
	return g.Input("image", "height, width and channels; not scaled", onnx.Uint8, rows, shape[0], shape[1], shape[2])
}

// layers adds a network's layers. ONNX's layouts are PyTorch's, and so those of the model file.
type layers struct {
	*graph
	weights map[string]tensor.Tensor
	prefix  string
	isImage bool // the last layer's output
}

func (g *graph) network() (onnx.Value, error) {
	m := g.model
	if int64(len(m.Weights))*4 > onnx.MaxBytes {
		return "", onnx.ErrTooLarge
	}
	l := &layers{graph: g, weights: map[string]tensor.Tensor{}, isImage: m.Schema.Image != nil}
	var x onnx.Value
	switch {
	case l.isImage:
		x = g.Op("Transpose", g.Op("Mul", g.Cast(g.image(), onnx.Float), onnx.Scalar[float32](data.PixelScale)), onnx.Ints("perm", 0, 3, 1, 2))
	case m.Schema.Sparse != nil:
		x = g.scattered()
	default:
		t, err := g.table()
		if err != nil {
			return "", err
		}
		x = g.encoded(t)
	}
	for _, t := range m.Network().Export(m.Weights) {
		l.weights[t.Name] = t
	}
	for i, layer := range m.Layers {
		var err error
		l.prefix = fmt.Sprint("layers.", i, ".")
		if x, err = l.add(x, layer); err != nil {
			return "", err
		}
	}
	l.prefix = "output."
	return g.Cast(l.dense(l.flatten(x)), onnx.Double), nil
}

// weight returns one of the current layer's tensors, with some axes of length 1 after its own.
func (l *layers) weight(name string, ones ...int) onnx.Tensor {
	t := l.weights[l.prefix+name]
	return onnx.Raw(onnx.Float, t.Data, slices.Concat(t.Shape, ones)...)
}

func (l *layers) add(x onnx.Value, layer job.Layer) (onnx.Value, error) {
	switch {
	case layer.Dense != nil:
		return l.dense(x), nil
	case layer.Conv2D != nil:
		before, total, err := network.Padding(layer.Conv2D)
		return l.Op("Conv", x, l.weight("weight"), l.weight("bias"), square("kernel_shape", layer.Conv2D.Kernel), square("strides", layer.Conv2D.Stride),
			onnx.Ints("pads", before, before, total-before, total-before)), err
	case layer.MaxPool != nil:
		return l.pool("MaxPool", x, layer.MaxPool), nil
	case layer.AvgPool != nil:
		return l.pool("AveragePool", x, layer.AvgPool), nil
	case layer.BatchNorm != nil:
		variance := l.Op("Relu", l.weight("running_var")) // a server's optimizer can push it below 0
		return l.Op("BatchNormalization", x, l.weight("weight"), l.weight("bias"), l.weight("running_mean"), variance, onnx.Real("epsilon", layer.BatchNorm.Eps)), nil
	case layer.GroupNorm != nil:
		return l.groupNorm(x, layer.GroupNorm), nil
	case layer.Flatten != nil:
		return l.flatten(x), nil
	case layer.Dropout != nil:
		return x, nil
	case layer.ReLU != nil:
		return l.Op("Relu", x), nil
	case layer.LeakyReLU != nil:
		return l.Op("LeakyRelu", x, onnx.Real("alpha", layer.LeakyReLU.Slope)), nil
	case layer.Tanh != nil:
		return l.Op("Tanh", x), nil
	case layer.Sigmoid != nil:
		return l.Op("Sigmoid", x), nil
	}
	return "", fmt.Errorf("%s has no form in ONNX", l.prefix)
}

func square(name string, side int) onnx.Attribute { return onnx.Ints(name, side, side) }

func (l *layers) dense(x onnx.Value) onnx.Value {
	return l.Op("Gemm", x, l.weight("weight"), l.weight("bias"), onnx.Int("transB", 1))
}

func (l *layers) flatten(x onnx.Value) onnx.Value {
	if !l.isImage {
		return x
	}
	l.isImage = false
	return l.Op("Flatten", x)
}

func (l *layers) pool(operator string, x onnx.Value, spec *job.Pool) onnx.Value {
	return l.Op(operator, x, square("kernel_shape", spec.Size), square("strides", cmp.Or(spec.Stride, spec.Size)))
}

// groupNorm is spelt out, since ONNX's own operator has changed its meaning between versions. It sums doubles, as the engine does.
func (l *layers) groupNorm(x onnx.Value, spec *job.GroupNorm) onnx.Value {
	size := l.Op("Div", l.Op("ReduceProd", l.Op("Shape", x, onnx.Int("start", 1))), onnx.Scalar(int64(spec.Groups)))
	groups := l.Cast(l.Op("Reshape", x, l.Op("Concat", onnx.Vector[int64](-1), size, onnx.Int("axis", 0))), onnx.Double)
	centred := l.Op("Sub", groups, l.axis(groups, "ReduceMean", 1))
	variance := l.axis(l.Op("Mul", centred, centred), "ReduceMean", 1)
	standard := l.Cast(l.Op("Div", centred, l.Op("Sqrt", l.Op("Add", variance, onnx.Scalar(spec.Eps)))), onnx.Float)
	var pixels []int
	if l.isImage {
		pixels = []int{1, 1}
	}
	return l.Op("Add", l.Op("Mul", l.Op("Reshape", standard, l.Op("Shape", x)), l.weight("weight", pixels...)), l.weight("bias", pixels...))
}
