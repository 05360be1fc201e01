//go:build integration && linux

package integration

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheContributingExamplesTrain(t *testing.T) {
	t.Parallel()
	f, replaced := newFederation(t), map[string]string{}
	replace := func(path, content string) {
		absolute, err := filepath.Abs("../" + path)
		check(t, err)
		replaced[absolute] = f.write(strings.ReplaceAll(path, "/", "_"), content)
	}
	lineGoesBefore := [][2]string{{"internal/job/model.go", "\tSigmoid "}, {"internal/job/strategy_types.go", "\t{ParameterServer,"}}
	for _, block := range regexp.MustCompile("(?s)```go\n(?:// (\\S+)\n)?(.*?)```").FindAllStringSubmatch(string(readFile(t, "../CONTRIBUTING.md")), -1) {
		if block[1] != "" {
			replace(block[1], block[2])
			continue
		}
		path, next := lineGoesBefore[0][0], lineGoesBefore[0][1]
		replace(path, strings.Replace(string(readFile(t, "../"+path)), next, block[2]+next, 1))
		lineGoesBefore = lineGoesBefore[1:]
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replaced})
	check(t, err)
	if output, err := exec.Command("go", "build", "-overlay", f.write("overlay.json", string(overlay)), "-o", f.path("extended"), "../cmd/consort").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	launch(t, "simulate", nil, f.path("extended"), "simulate", "../examples/clinics/job.yaml", "--out", f.path("run"),
		"--set", "model.layers=[{dense: 8}, softsign]", "--set", "strategy=sign", "--set", "privacy.secure_aggregation=true", "--set", "stop.rounds=30").exitsWith(0)
	var summary struct{ Test struct{ AUC float64 } }
	if check(t, json.Unmarshal(readFile(t, f.path("run", "summary.json")), &summary)); summary.Test.AUC < 0.7 {
		t.Errorf("the AUC is %v", summary.Test.AUC)
	}
}
