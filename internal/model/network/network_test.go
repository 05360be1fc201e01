package network

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/tensor"
)

func TestLayersThatDoNotFit(t *testing.T) {
	row, image := []int{6}, []int{5, 4, 3}
	type layers = []job.Layer
	for _, c := range []struct {
		name         string
		input        []int
		layers       layers
		index        int
		what, advice string
	}{
		{"dense on an image", image, layers{reluLayer, denseLayer(2)}, 1, "5x4 with 3 channels", "put flatten before it"},
		{"conv on a table", row, layers{convLayer(2, 3, 1, "valid")}, 0, "conv2d needs images", "remove it"},
		{"conv after flatten", image, layers{flattenLayer, convLayer(2, 3, 1, "valid")}, 1, "row of 60", "put it before flatten"},
		{"max pool on a table", row, layers{maxPoolLayer(2)}, 0, "pooling needs images", "remove it"},
		{"avg pool on a table", row, layers{avgPoolLayer(2)}, 0, "pooling needs images", "remove it"},
		{"kernel over the shorter side", image, layers{convLayer(2, 5, 1, "valid")}, 0, "its 5x4 input", "use a smaller kernel"},
		{"kernel over the padding", image, layers{convLayer(2, 7, 1, "1")}, 0, "kernel of 7", "padding: same"},
		{"same with a stride", image, layers{convLayer(2, 3, 2, "same")}, 0, "stride of 1", "padding: 1"},
		{"unknown padding", image, layers{convLayer(2, 3, 1, "full")}, 0, `"full"`, "use same, valid"},
		{"negative padding", image, layers{convLayer(2, 3, 1, "-1")}, 0, `"-1"`, "0 to 2 pixels"},
		{"padding as wide as the kernel", image, layers{convLayer(2, 3, 1, "3")}, 0, `"3"`, "0 to 2 pixels"},
		{"window over the pooled image", image, layers{maxPoolLayer(2), avgPoolLayer(3)}, 1, "its 2x2 input", "less pooling"},
		{"groups that do not divide", image, layers{groupNormLayer(2)}, 0, "3 channels", "choose a number"},
		{"groups of one value", row, layers{groupNormLayer(6)}, 0, "erase", "use fewer groups"},
		{"too many weights", row, layers{denseLayer(1e6), denseLayer(1e6), reluLayer}, 1, "limit", "smaller"},
		{"too many output weights", []int{1e4, 1e4, 3}, layers{reluLayer, tanhLayer}, 1, "limit", "smaller"},
		{"too many outputs", []int{1, 1, 1}, layers{convLayer(1e5, 1000, 1, "999")}, 0, "too large", "fewer filters"},
		{"too many layers", row, slices.Repeat(layers{reluLayer}, 1001), 1000, "limit of 1000 layers", "use fewer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := New(c.input, c.layers, 3)
			layerErr, ok := errors.AsType[*LayerError](err)
			if !ok || layerErr.Index != c.index {
				t.Fatalf("got %v, want an error in layer %d", err, c.index)
			}
			if what, advice, _ := strings.Cut(err.Error(), "; "); !strings.Contains(what, c.what) || !strings.Contains(advice, c.advice) {
				t.Errorf("got %q, want %q and then the advice %q", err, c.what, c.advice)
			}
		})
	}
}

func TestInitialWeights(t *testing.T) {
	n := must(New([]int{3, 3, 2}, []job.Layer{convLayer(64, 2, 1, "valid"), batchNormLayer, groupNormLayer(2)}, 64))
	// PyTorch draws a weight and its bias within one over the root of an output's number of inputs.
	conv, output := 1/math.Sqrt(2*2*2), 1/math.Sqrt(2*2*64)
	want := map[string]struct{ centre, bound float64 }{
		"layers.0.weight": {0, conv}, "layers.0.bias": {0, conv},
		"layers.1.weight": {1, 0}, "layers.1.bias": {0, 0}, "layers.1.running_mean": {0, 0}, "layers.1.running_var": {1, 0},
		"layers.2.weight": {1, 0}, "layers.2.bias": {0, 0},
		"output.weight": {0, output}, "output.bias": {0, output},
	}
	if len(n.Layout.Parts) != len(want) {
		t.Fatalf("%d parts, want %d", len(n.Layout.Parts), len(want))
	}
	weights := n.Init(newRandom())
	for _, part := range n.Layout.Parts {
		w, low, high := want[part.Name], float64(slices.Min(part.In(weights))), float64(slices.Max(part.In(weights)))
		if reach := []float64{w.centre - low, high - w.centre}; slices.Max(reach) > w.bound*1.000001 || slices.Min(reach) < w.bound*0.8 {
			t.Errorf("%s spans %g to %g, want %g ± %g", part.Name, low, high, w.centre, w.bound)
		}
	}
}

func TestImportReversesExport(t *testing.T) {
	n := everyLayer()
	weights := randomTable(1, n.Layout.Size).inputs
	file := tensor.File{Tensors: n.Export(weights)}
	slices.Reverse(file.Tensors) // names decide, not positions
	if got := must(n.Import(file)); !slices.Equal(got, weights) {
		t.Error("the weights changed on the way")
	}
}

func TestImportRefusesOtherTensors(t *testing.T) {
	n := must(New([]int{2}, nil, 3))
	for name, weight := range map[string]tensor.Tensor{
		"missing":    tensor.Of("other", make([]float32, 6), 3, 2),
		"transposed": tensor.Of("output.weight", make([]float32, 6), 2, 3),
		"float64":    tensor.Of("output.weight", make([]float64, 6), 3, 2),
	} {
		_, err := n.Import(tensor.File{Tensors: []tensor.Tensor{weight, tensor.Of("output.bias", make([]float32, 3))}})
		if err == nil || !strings.Contains(err.Error(), `"output.weight"`) {
			t.Errorf("%s: got %v, want an error that names the tensor", name, err)
		}
	}
}
