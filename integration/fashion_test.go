//go:build integration

package integration

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// The floors sit a little under what the same jobs reach in PyTorch.

func TestFashionMLP(t *testing.T) {
	data, out := needs(t, "FASHION_MNIST"), t.TempDir()
	accuracy := simulate(t, "fashion-mlp.yaml", data, out, "evaluate.every=50").Test["accuracy"]
	if accuracy < 0.833 {
		t.Errorf("accuracy %v", accuracy)
	}
	images, labels := filepath.Join(data, "t10k-images-idx3-ubyte.gz"), filepath.Join(data, "t10k-labels-idx1-ubyte.gz")
	var report struct{ Accuracy float64 }
	if err := json.Unmarshal([]byte(command(t, "evaluate", out, images, "--labels", labels, "--json")), &report); err != nil || report.Accuracy != accuracy {
		t.Errorf("the saved model scores %v, not %v: %v", report.Accuracy, accuracy, err)
	}
	if lines := strings.Count(command(t, "predict", out, images), "\n"); lines != 10001 {
		t.Errorf("%d lines of predictions", lines)
	}
}

func TestFashionCNN(t *testing.T) {
	if accuracy := simulate(t, "fashion-cnn.yaml", needs(t, "FASHION_MNIST"), "", "evaluate.every=10").Test["accuracy"]; accuracy < 0.62 {
		t.Errorf("accuracy %v", accuracy)
	}
}
