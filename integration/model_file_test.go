//go:build integration

// Package integration checks Consort against real data and independent tools. .ci/run provides what it needs.
package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/consort-fl/consort"
	"github.com/consort-fl/consort/internal/cli"
)

// needs returns an environment variable that says where something is installed.
func needs(t *testing.T, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Skipf("set %s, as .ci/run does", variable)
	}
	return value
}

func simulate(t *testing.T, example, dataDir, out string, sets ...string) *consort.Result {
	t.Helper()
	job, err := consort.LoadJob(t.Context(), filepath.Join("../examples", example), &consort.JobOptions{DataDir: dataDir, Set: sets})
	if err != nil {
		t.Fatal(err)
	}
	result, err := consort.Simulate(t.Context(), job, &consort.SimulateOptions{Out: out})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func command(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Run(t.Context(), args, &stdout, &stderr); status != 0 {
		t.Fatalf("exit status %d: %s", status, &stderr)
	}
	return stdout.String()
}

// Python, given only the model file and its documented format, predicts what Consort does.
func TestPythonOpensTheModelFile(t *testing.T) {
	python, out := needs(t, "CONSORT_PYTHON"), t.TempDir()
	simulate(t, "clinics/job.yaml", "", out)
	model, rows := filepath.Join(out, "model.safetensors"), "../examples/clinics/south.csv"
	check := exec.CommandContext(t.Context(), python, "testdata/predict.py", model, rows)
	check.Stdin = strings.NewReader(command(t, "predict", model, rows))
	if output, err := check.CombinedOutput(); err != nil || string(output) != "450 rows agree\n" {
		t.Fatalf("%v: %s", err, output)
	}
}
