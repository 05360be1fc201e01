package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
)

// writeShort writes a table's header and first rows, and says where the others are.
func writeShort(w io.Writer, t *table, most int, file string) {
	left := len(t.rows) - 1 - most
	t.rows = t.rows[:min(len(t.rows), 1+most)]
	if _ = t.write(w); left > 0 {
		fmt.Fprintf(w, "  %d more are in %s.\n", left, file)
	}
	fmt.Fprintln(w)
}

func importanceTable(w io.Writer, columns []model.Importance) {
	if columns == nil {
		return
	}
	t := &table{indent: "  "}
	t.add("column", "share of gain", "splits")
	for _, c := range columns {
		t.add(c.Column, fmt.Sprintf("%.1f%%", 100*c.Share), strconv.Itoa(c.Splits))
	}
	writeShort(w, t, 8, run.ImportanceFile)
}

func coefficientTable(w io.Writer, result *run.Result) {
	if result.Coefficients == nil {
		return
	}
	t, heading, show := &table{indent: "  "}, "odds ratio", math.Exp
	if result.Summary.Task == job.Regression {
		heading, show = "estimate", func(v float64) float64 { return v }
	}
	t.add("term", heading, "95% from", "to")
	const most = 12
	coefficients := slices.Clone(result.Coefficients)
	if len(coefficients) > most {
		slices.SortStableFunc(coefficients, run.ClearestFirst)
	}
	for _, c := range coefficients {
		if term := strings.TrimPrefix(c.Class+": "+c.Term, ": "); c.StdError > 0 {
			t.add(term, number(show(c.Estimate)), number(show(c.Estimate-c.Margin)), number(show(c.Estimate+c.Margin)))
		} else if c.Fitted {
			t.add(term, number(show(c.Estimate)), "-", "-")
		}
	}
	writeShort(w, t, most, run.CoefficientsFile)
}

// comparisonTable ends with the federation and the pooled rows, which are the last two contenders.
func comparisonTable(w io.Writer, contenders []run.Contender) {
	const mostSites = 20
	if contenders == nil {
		return
	}
	sites, together := contenders[:len(contenders)-2], contenders[len(contenders)-2:]
	names := together[0].Test.Leading()
	cell := func(report *metric.Report, name string) string {
		if value, ok := report.Value(name); ok {
			return number(value)
		}
		return "-"
	}
	t, header := &table{indent: "  "}, append([]string{"trained by", "rows"}, names...)
	// A site's own rows may be of one class, so take the first metric that all of them have.
	own := slices.IndexFunc(names, func(name string) bool {
		return !slices.ContainsFunc(sites, func(c run.Contender) bool { return c.OwnFederated != nil && cell(c.OwnFederated, name) == "-" })
	})
	byOwn := own >= 0 && slices.ContainsFunc(sites, func(c run.Contender) bool { return c.OwnFederated != nil })
	if byOwn {
		header = append(header, "own "+names[own], "if it joins")
	}
	t.add(header...)
	shown := slices.Concat(sites[:min(len(sites), mostSites)], together)
	for _, c := range shown {
		row := []string{c.Name, count(c.TrainRows)}
		for _, name := range names {
			row = append(row, cell(c.Test, name))
		}
		if byOwn && c.OwnFederated != nil {
			row = append(row, cell(c.Own, names[own]), cell(c.OwnFederated, names[own]))
		}
		t.add(row...)
	}
	fmt.Fprintf(w, "On the same %d test rows", together[0].Test.Rows)
	if byOwn {
		fmt.Fprint(w, "; the last two columns are on each site's own")
	}
	fmt.Fprint(w, ":\n\n")
	_ = t.write(w)
	if len(sites) > mostSites {
		fmt.Fprintf(w, "  %d more sites are in %s.\n", len(sites)-mostSites, run.ComparisonFile)
	}
	var warned []string
	for _, c := range shown {
		if c.Problem != "" {
			fmt.Fprintf(w, "  %s could not be trained: %s\n", fault.Printable(c.Name), strings.ReplaceAll(c.Problem, "\n", "; "))
		} else if len(c.Warnings) > 0 {
			warned = append(warned, c.Name)
		}
	}
	if warned != nil {
		fmt.Fprintf(w, "  %s has warnings on: %s.\n", run.ComparisonFile, fault.List(warned))
	}
	fmt.Fprintln(w)
}
