package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
)

func writeStats(w io.Writer, stats *run.Stats, dir string) error {
	const mostCategories, mostSites = 10, 12
	var text strings.Builder
	origin := "simulated"
	if stats.ID != "" {
		origin = "from the job " + fault.Printable(stats.ID)
	}
	fmt.Fprintf(&text, "%s: %s, %s\n\n", fault.Printable(stats.Job), report.Plural(len(stats.Sites), "site"), origin)
	lines, headings, width := stats.Lines(mostCategories), stats.Headings(), widthOf(w)
	if len(headings) > mostSites {
		lines, headings = run.Extremes(lines, headings), []string{"lowest site", "highest site"}
	}
	rows := statsRows(lines, headings)
	for _, t := range inBlocks(rows, width) {
		_ = t.write(&text) // it is in memory
		text.WriteString("\n")
	}
	for _, note := range run.Marks {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return strings.Contains(strings.Join(row[1:], " "), note.Mark) }) {
			fmt.Fprintf(&text, "%-2s %s\n", note.Mark, note.Meaning)
		}
	}
	if len(stats.Sites) > mostSites || len(stats.Lines(0)) > len(lines) {
		fmt.Fprintf(&text, "%s, which --out writes, has every site and category.\n", run.StatsTableFile)
	}
	summary := strings.TrimRight(text.String(), "\n") + "\n\n" + findingsText(stats, width) + reportLine(dir, run.StatsPage)
	_, err := io.WriteString(w, summary)
	return err
}

func widthOf(w io.Writer) int {
	const usual, least = 120, 60
	if file, isFile := w.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return max(least, width)
		}
	}
	return usual
}

// statsRows names each column once, and indents its further lines.
func statsRows(lines []run.Line, headings []string) [][]string {
	const widest = 36
	short := func(name string) string { return runewidth.Truncate(fault.Printable(name), widest, "…") }
	rows := [][]string{append([]string{"", "all"}, headings...)}
	for i, line := range lines {
		name := "  " + short(line.Statistic)
		if isFirst := i == 0 || line.Column != lines[i-1].Column; isFirst && line.IsPlain {
			name = short(line.Column) + ", " + line.Statistic
		} else if isFirst {
			rows = append(rows, append([]string{short(line.Column)}, make([]string, len(headings)+1)...))
		}
		row := []string{name, line.All.Text}
		for _, cell := range line.Sites {
			row = append(row, cell.Text)
		}
		rows = append(rows, row)
	}
	return rows
}

// inBlocks cuts rows into tables that fit a width, each with the first column.
func inBlocks(rows [][]string, width int) (tables []*table) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	for from, to := 1, 1; from < len(widths); from = to {
		for used := widths[0]; to < len(widths) && (to == from || used+2+widths[to] <= width); to++ {
			used += 2 + widths[to]
		}
		t := &table{}
		for _, row := range rows {
			t.add(slices.Concat(row[:1], row[from:to])...)
		}
		tables = append(tables, t)
	}
	return tables
}

func findingsText(stats *run.Stats, width int) string {
	switch {
	case len(stats.Sites) == 1:
		return "With one site, there is nothing to compare.\n"
	case len(stats.Findings) == 0:
		return "No site is far from the rest, as far as its figures show.\n"
	}
	var text strings.Builder
	text.WriteString("Far from the rest:\n")
	for _, finding := range stats.Findings {
		line := "-"
		for word := range strings.FieldsSeq(fault.Printable(finding.Text)) {
			if runewidth.StringWidth(line+word) >= width && len(line) > 1 {
				text.WriteString(line + "\n")
				line = " "
			}
			line += " " + word
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}
