package run

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
)

// Coefficient is one term of an exact regression, in its column's own units.
type Coefficient struct {
	Class    string  `json:"class,omitempty"` // with more than two: the one that it sets against the first
	Term     string  `json:"term"`
	Fitted   bool    `json:"fitted"` // false for a reference level, or a term that was left out
	Estimate float64 `json:"estimate"`
	StdError float64 `json:"standard_error"` // 0 if it has none
	Margin   float64 `json:"margin"`         // half of the 95% interval
	P        float64 `json:"p"`
	Note     string  `json:"note,omitempty"`
}

// Intercept is the Term that belongs to no column.
const Intercept = "(intercept)"

// ClearestFirst orders coefficients by how many standard errors they are from 0.
func ClearestFirst(a, b Coefficient) int {
	clarity := func(c Coefficient) float64 { return math.Abs(c.Estimate) / cmp.Or(c.StdError, math.Inf(1)) }
	return cmp.Compare(clarity(b), clarity(a))
}

// Step is one push to a parameter server.
type Step struct {
	Step    int64     `json:"step"`
	Worker  string    `json:"worker"`
	Loss    float64   `json:"loss"`    // its batch's mean
	Seconds float64   `json:"seconds"` // of training so far
	Time    time.Time `json:"time"`
}

// Contender is one row of a comparison.
type Contender struct {
	Name      string
	TrainRows int64
	Test      *metric.Report // on the test rows of all
	Problem   string         // why it could not be trained
	Warnings  []string
	// For a site alone: its model and the federation's, on its own test rows.
	Own, OwnFederated *metric.Report
}

// NumberCell is empty for a number that is not there.
func NumberCell(value float64, present bool) string {
	if !present || math.IsInf(value, 0) {
		return ""
	}
	return strconv.FormatFloat(value, 'g', 12, 64)
}

// WriteCSV replaces a file by some rows, of which a spreadsheet runs no cell.
func WriteCSV(path string, rows [][]string) error {
	safe := make([][]string, len(rows))
	for i, row := range rows {
		safe[i] = AppendCells(nil, row...)
	}
	return disk.Replace(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(safe) })
}

func (r *Result) writeTables(dir string) error {
	if r.Coefficients != nil {
		return WriteCSV(filepath.Join(dir, CoefficientsFile), coefficientRows(r.Coefficients, r.Summary.Task))
	}
	if r.Summary.Work != nil {
		return WriteCSV(filepath.Join(dir, StepsFile), stepRows(r.Steps))
	}
	rows := [][]string{{"column", "gain", "share", "splits"}}
	for _, c := range r.Model.Importance() {
		rows = append(rows, []string{c.Column, NumberCell(c.Gain, true), NumberCell(c.Share, true), strconv.Itoa(c.Splits)})
	}
	if len(rows) == 1 {
		return nil
	}
	return WriteCSV(filepath.Join(dir, ImportanceFile), rows)
}

func stepRows(steps []Step) [][]string {
	rows := [][]string{{"step", "worker", "loss", "seconds", "time"}}
	for _, s := range steps {
		rows = append(rows, []string{
			strconv.FormatInt(s.Step, 10), s.Worker, strconv.FormatFloat(s.Loss, 'g', 7, 64),
			strconv.FormatFloat(s.Seconds, 'f', 6, 64), s.Time.Format("2006-01-02T15:04:05.000Z07:00"),
		})
	}
	return rows
}

func coefficientRows(coefficients []Coefficient, task job.Task) (rows [][]string) {
	add := func(class string, fit, odds []string, note string) {
		if task == job.Multiclass {
			fit = append([]string{class}, fit...)
		}
		if task != job.Regression {
			fit = append(fit, odds...)
		}
		rows = append(rows, append(fit, note))
	}
	add("class", []string{"term", "estimate", "standard_error", "low", "high", "p_value"}, []string{"odds_ratio", "odds_ratio_low", "odds_ratio_high"}, "note")
	for _, c := range coefficients {
		low, high, sure := c.Estimate-c.Margin, c.Estimate+c.Margin, c.StdError > 0
		add(c.Class,
			[]string{c.Term, NumberCell(c.Estimate, c.Fitted), NumberCell(c.StdError, sure), NumberCell(low, sure), NumberCell(high, sure), NumberCell(c.P, sure)},
			[]string{NumberCell(math.Exp(c.Estimate), c.Fitted), NumberCell(math.Exp(low), sure), NumberCell(math.Exp(high), sure)}, c.Note)
	}
	return rows
}

// WriteComparison writes every metric of every contender.
func WriteComparison(dir string, contenders []Contender) error {
	names := slices.DeleteFunc(slices.Clone(metric.Names), func(name string) bool {
		return !slices.ContainsFunc(contenders, func(c Contender) bool { _, ok := c.Test.Value(name); return ok })
	})
	rows := [][]string{slices.Concat([]string{"trained_by", "train_rows", "tested_on", "test_rows"}, names, []string{"problem"})}
	add := func(c Contender, testedOn string, report *metric.Report) {
		row := []string{c.Name, strconv.FormatInt(c.TrainRows, 10), testedOn, ""}
		if report != nil {
			row[3] = strconv.FormatInt(report.Rows, 10)
		}
		for _, name := range names {
			row = append(row, NumberCell(report.Value(name)))
		}
		rows = append(rows, append(row, c.Problem+strings.Join(c.Warnings, "; ")))
	}
	for _, c := range contenders {
		if add(c, "all", c.Test); c.Own != nil {
			add(c, "own", c.Own)
		}
	}
	return WriteCSV(filepath.Join(dir, ComparisonFile), rows)
}
