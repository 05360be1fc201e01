package cli

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/sweep"
)

func measureCell(row *sweep.Row, measure string) string {
	mean, deviation, ok := row.Mean(measure)
	show := number
	switch {
	case !ok:
		return "-"
	case strings.HasPrefix(measure, "bytes"):
		return byteSize(int64(mean))
	case !strings.HasPrefix(measure, sweep.Validation) && !strings.HasPrefix(measure, sweep.Test):
		show = func(value float64) string {
			return strings.TrimSuffix(fmt.Sprintf("%.*f", map[bool]int{true: 1}[mean < 1000], value), ".0")
		}
	case mean < 10:
		show = func(value float64) string { return fmt.Sprintf("%.4f", value) }
	}
	if math.IsNaN(deviation) || show(deviation) == show(0) {
		return show(mean)
	}
	return show(mean) + " ±" + show(deviation)
}

func writeSweep(w io.Writer, r *sweep.Results, dir string) error {
	const mostRows = 50
	var text strings.Builder
	measures, t := r.Leading(), &table{indent: "  "}
	hasTarget := slices.ContainsFunc(r.Rows, (*sweep.Row).HasTarget)
	upper, lower := make([]string, len(r.Columns)+1), append(slices.Clone(r.Columns), "runs")
	if hasTarget {
		upper, lower = append(upper, "reached"), append(lower, "target")
	}
	for _, measure := range measures {
		above, name := "", measure
		if rest, ok := strings.CutSuffix(measure, sweep.ToTarget); ok {
			above, name = strings.TrimPrefix(rest, "simulated_"), "to target"
		} else if split, rest, _ := strings.Cut(measure, "_"); split+"_" == sweep.Validation || split+"_" == sweep.Test || split == "simulated" {
			above, name = split, rest
		}
		upper, lower = append(upper, above), append(lower, name)
	}
	if strings.Join(upper, "") != "" {
		t.add(upper...)
	}
	t.add(lower...)
	failed, missing := 0, 0
	for i, row := range r.Rows {
		failed, missing = failed+len(row.Failures), missing+len(row.Runs)-row.Finished-len(row.Failures)
		cells := append(slices.Clone(row.Values), fmt.Sprintf("%d/%d", row.Finished, len(row.Runs)))
		if hasTarget {
			cells = append(cells, count(int64(row.Reached)))
		}
		for _, measure := range measures {
			cells = append(cells, measureCell(row, measure))
		}
		if i < mostRows {
			t.add(cells...)
		} else if i == mostRows {
			t.add("...")
		}
	}
	text.WriteString("\n")
	_ = t.write(&text) // which is in memory
	text.WriteString("\n")
	if r.RankedBy == "" && len(r.Measures) > 0 {
		text.WriteString("The settings are not ranked, since no run has the measure to rank by; see data.holdout.validation and --rank.\n")
	} else if r.RankedBy != "" {
		fmt.Fprintf(&text, "Best first, by %s.%s\n", r.RankedBy, map[bool]string{true: " ± is the standard deviation over the seeds."}[len(r.Rows[0].Runs) > 1])
	}
	if failed > 0 {
		fmt.Fprintf(&text, "%s failed; the column \"problem\" of %s says why.\n", report.Plural(failed, "run"), sweep.ResultsFile)
	}
	if missing > 0 {
		fmt.Fprintf(&text, "This folder still lacks %s of other parts. Once it has all, repeat the command without --part.\n", report.Plural(missing, "run"))
	}
	fmt.Fprintf(&text, "Every setting and measure is in %s.\n%s", fault.Printable(filepath.Join(dir, sweep.ResultsFile)), reportLine(dir, sweep.ResultsPage))
	_, err := io.WriteString(w, text.String())
	return err
}
