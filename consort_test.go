package consort_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/consort-fl/consort"
)

func TestSparseRowsFromJobToPrediction(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"job.yaml":  "model: linear\nsimulate: {train: train.svm}",
		"train.svm": strings.Repeat("0 1:1\n1 4000000000:1\n", 100), // too wide for any strategy but the parameter server
		"new.svm":   "4000000000:1\n1:1\n",
		"cut.svm":   strings.Repeat("1:1\n", 20_000) + "1:",
	} {
		must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	job, err := consort.LoadJob(t.Context(), filepath.Join(dir, "job.yaml"), nil)
	must(err)
	_, err = consort.Simulate(t.Context(), job, &consort.SimulateOptions{Out: filepath.Join(dir, "run")})
	must(err)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	model, err := consort.LoadModel(t.Context(), server.URL+"/run/model.safetensors")
	must(err)

	got, err := model.PredictFile(t.Context(), server.URL+"/new.svm", nil)
	if err != nil || len(got) != 2 || got[0].Class != "1" || got[1].Class != "0" || got[0].Probabilities[1] < 0.8 {
		t.Errorf("got %v and %v", got, err)
	}
	if got, err := model.PredictFile(t.Context(), filepath.Join(dir, "cut.svm"), nil); got != nil || !errors.Is(err, consort.ErrInput) {
		t.Errorf("a faulty file gives %d predictions and %v", len(got), err)
	}
	if _, err := model.Predict(t.Context(), []string{"x"}, [][]string{{"1"}}); !errors.Is(err, consort.ErrInput) {
		t.Errorf("a table gives %v", err)
	}
}
