package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/run"
)

const (
	noHoldouts = "data.holdout={validation: 0, test: 0}"
	// oneSite reads the file that deal and join write.
	oneSite = "simulate.sites={all: {train: all.csv}}"
)

// tableStudy is newStudy's sites with another model, and no limit on rounds.
func tableStudy(t *testing.T, model string) *study {
	s := newStudy(t)
	s.job = "model: " + model + `
data: {holdout: {validation: 0.2, test: 0.2}}
simulate: {sites: {a: {train: a.csv}, b: {train: b.csv}, c: {train: c.csv}}}`
	s.join()
	return s
}

// join writes the rows of the three sites into one file, and returns it.
func (s *study) join() string {
	all := s.read("a.csv")
	for _, name := range []string{"b.csv", "c.csv"} {
		_, rows, _ := strings.Cut(s.read(name), "\n")
		all += rows
	}
	s.write("all.csv", all)
	return all
}

// deal spreads a table's rows over the three sites, and keeps the whole too.
func (s *study) deal(table string, siteOf func(row int) int) {
	lines := slices.Collect(strings.Lines(table))
	files := slices.Repeat(lines[:1], 3)
	for row, line := range lines[1:] {
		files[siteOf(row)] += line
	}
	for i, name := range []string{"a.csv", "b.csv", "c.csv"} {
		s.write(name, files[i])
	}
	s.write("all.csv", table)
}

func inTurn(row int) int { return row % 3 }

// rewrite replaces each row of a table, and its header.
func rewrite(table, header string, row func(i int, cells []string) string) string {
	text := header + "\n"
	for i, line := range strings.Fields(table)[1:] {
		text += row(i, strings.Split(line, ",")) + "\n"
	}
	return text
}

// keepAsStart copies the last run's model out of its folder, and returns the setting that starts from it.
func (s *study) keepAsStart() string {
	s.write("start", s.read("run", model.FileName))
	return "model.from=start"
}

// predict returns the probabilities or the value of each row in turn.
func predict(t *testing.T, result *run.Result, rows string) (outputs []float64) {
	t.Helper()
	table, err := data.Parse("rows", []byte(rows), result.Model.ReadOptions(false))
	must(t, err)
	must(t, result.Model.PredictTable(t.Context(), table, 1, func(p model.Prediction) error {
		if outputs = append(outputs, p.Probabilities...); p.Class == "" {
			outputs = append(outputs, p.Value)
		}
		return nil
	}))
	return outputs
}

func treesOf(result *run.Result) *tree.Grove { return tree.Merge(result.Model.Groves) }

func expectWarning(t *testing.T, result *run.Result, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(result.Summary.Warnings, func(warning string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(warning, word) })
	}) {
		t.Errorf("want a warning with %q, got: %q", words, result.Summary.Warnings)
	}
}

// lossOf is the training loss that goes with a model's metrics on some rows.
func lossOf(t *testing.T, result *run.Result, rows string) float64 {
	t.Helper()
	report := evaluate(t, result, rows)
	if rmse, ok := report.Value("rmse"); ok {
		return rmse * rmse
	}
	loss, ok := report.Value("log_loss")
	expect(t, fmt.Sprint("a loss among ", report.Values), ok, true)
	return loss
}
