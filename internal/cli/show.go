package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
)

// shownSites returns the sites that a table lists, and a line about the others, if there are any.
func shownSites(sites map[string]*run.Site) (names []string, rest string) {
	const all, first = 20, 8
	names = slices.Sorted(maps.Keys(sites))
	if len(names) <= all {
		return names, ""
	}
	shown := slices.Concat(names[:first], slices.DeleteFunc(names[first:], func(name string) bool { return !sites[name].External }))
	return shown, fmt.Sprintf("  %d more sites are in %s.\n", len(sites)-len(shown), run.SummaryFile)
}

func siteLabel(name string, site *run.Site) string {
	if site.External {
		return name + " (external)"
	}
	return name
}

// writeStart shows what the sites have agreed, so that a wrong label or task is seen before the training is waited for.
func writeStart(w io.Writer, start run.Start) {
	const mostClasses = 12
	schema, privacy := start.Schema, ""
	if start.Privacy != "" {
		privacy = "Privacy: " + fault.Printable(start.Privacy) + "\n"
	}
	if schema.Task() == "" { // a trainer's rows are not known yet
		fmt.Fprintf(w, "Model: %s\nSites: %s\n%s\n", fault.Printable(start.Model), fault.List(slices.Sorted(maps.Keys(start.Sites))), privacy)
		return
	}
	task := fmt.Sprintf("%s, predicting %s", schema.Task(), fault.Quote(schema.Rules.Label))
	switch {
	case schema.Rules.Positive != nil:
		task += "; the event, class 1, is " + fault.List(schema.Rules.Positive)
	case schema.Task() == job.Binary:
		task += "; the event is " + fault.Quote(schema.Classes[1])
	case schema.Task() == job.Multiclass:
		task += fmt.Sprintf("; %d classes", len(schema.Classes))
	}
	inputs := report.Plural(len(schema.Features), "column")
	if schema.Image != nil {
		inputs = "images of " + shape(schema.Image)
	} else if schema.Sparse != nil {
		inputs = "LibSVM rows with indices up to " + count(int64(schema.Sparse.Width))
	}
	fmt.Fprintf(w, "Task:  %s\nModel: %s, on %s\n%s\n", task, fault.Printable(start.Model), inputs, privacy)

	counted := schema.Classes
	if !slices.ContainsFunc(slices.Collect(maps.Values(start.Sites)), func(s *run.Site) bool { return len(s.Classes) > 0 }) { // the sites keep those counts
		counted = nil
	}
	classes := counted[:min(len(counted), mostClasses)]
	t, header := &table{indent: "  "}, []string{"site", "rows", "training"}
	for _, class := range classes {
		if len(classes) == 2 {
			class = "class " + class
		}
		header = append(header, class)
	}
	if len(classes) < len(counted) {
		header = append(header, "...")
	}
	t.add(header...)
	names, rest := shownSites(start.Sites)
	for _, name := range names {
		site := start.Sites[name]
		cells := []string{siteLabel(name, site), count(site.Rows), count(site.TrainRows)}
		for _, class := range classes {
			cells = append(cells, count(site.Classes[class]))
		}
		t.add(cells...)
	}
	_ = t.write(w) // as with all progress, a closed stream must not stop the work
	fmt.Fprintln(w, rest)
}

// scoreColumns is the header and the cells of a table of reports, led by the overall one.
func scoreColumns(overall *metric.Report) (header []string, cells func(*metric.Report) []string) {
	names := overall.Leading()
	header = []string{"rows"}
	if overall.Events != nil {
		header = append(header, "events")
	}
	for _, name := range names {
		if header = append(header, name); name == "auc" && overall.AUCInterval != nil {
			header = append(header, "95% interval")
		}
	}
	return header, func(r *metric.Report) []string {
		row := slices.Repeat([]string{"-"}, len(header))
		for i, column := range header {
			switch value, ok := r.Values[column]; {
			case ok && r.Noise != nil:
				row[i] = number(value) + " ±" + number(r.Noise[column])
			case ok:
				row[i] = number(value)
			case column == "rows":
				row[i] = count(r.Rows)
			case column == "events" && r.Events != nil:
				row[i] = count(*r.Events)
			case column == "95% interval" && r.AUCInterval != nil:
				row[i] = fmt.Sprintf("%.2f-%.2f", r.AUCInterval[0], r.AUCInterval[1])
			}
		}
		return row
	}
}

func scoreTable(w io.Writer, summary *run.Summary) {
	split, pick := "test", func(s run.Scores) *metric.Report { return s.Test }
	if summary.Test == nil && summary.Validation != nil {
		split, pick = "validation", func(s run.Scores) *metric.Report { return s.Validation }
	}
	scored, leading := map[string]*run.Site{}, pick(summary.Scores)
	reportOf := func(site *run.Site) *metric.Report {
		if site.External {
			return site.Test
		}
		return pick(site.Scores)
	}
	for _, name := range slices.Sorted(maps.Keys(summary.Sites)) {
		if site := summary.Sites[name]; reportOf(site) != nil {
			scored[name], leading = site, cmp.Or(leading, reportOf(site))
		}
	}
	if leading == nil && summary.Metrics == run.WeightedMeans {
		fmt.Fprint(w, "The trainer has evaluated no rows, so the model has no scores; give the sites validation or test paths, and have it evaluate them.\n\n")
		return
	} else if leading == nil {
		fmt.Fprint(w, "No rows were held out, so the model has no scores; see data.holdout.\n\n")
		return
	}
	header, cells := scoreColumns(leading)
	t := &table{indent: "  "}
	t.add(append([]string{split}, header...)...)
	names, rest := shownSites(scored)
	for _, external := range []bool{false, true} {
		for _, name := range names {
			if site := scored[name]; site.External == external {
				t.add(append([]string{siteLabel(name, site)}, cells(reportOf(site))...)...)
			}
		}
		if overall := pick(summary.Scores); !external && overall != nil {
			t.add(append([]string{map[bool]string{true: "mean by rows", false: "overall"}[summary.Metrics == run.WeightedMeans]}, cells(overall)...)...)
		}
	}
	if _ = t.write(w); summary.Metrics == run.Noised {
		rest += "  The sites have noised these scores, so each can be off by about its ±. Fewer evaluate.metrics get less noise.\n"
	}
	fmt.Fprintln(w, rest)
}

// writeEnding tells how a run ended.
func writeEnding(w io.Writer, result *run.Result) {
	s := result.Summary
	trained := report.Plural(s.Rounds, "round")
	if trees := result.Model.TreeCount(); trees > 0 {
		trained += " (" + report.Plural(trees, "tree") + " in the model)"
	}
	fmt.Fprintf(w, "\nTrained %s in %.1f s, %s; %s up, %s down.\n",
		trained, s.TrainSeconds, ending(s), byteSize(s.BytesUp), byteSize(s.BytesDown))
	if work := s.Work; work != nil && work.Steps > 0 {
		fmt.Fprintf(w, "%s took %s, at %.0f rows a second; see %s.\n",
			report.Plural(work.Workers, "worker"), report.Plural(int(work.Steps), "step"), work.RowsPerSecond, run.StepsFile)
	}
	if s.Privacy != nil {
		fmt.Fprintf(w, "No site has spent more than an epsilon of %.3g, at a delta of %g.\n", s.Privacy.Epsilon, s.Privacy.Delta)
	}
	if s.BestRound != 0 {
		fmt.Fprintf(w, "Kept the model of round %d, which %s.\n", s.BestRound, map[bool]string{true: "met the target", false: "had the lowest validation loss"}[s.Stopped == run.ByTarget])
	}
	fmt.Fprintln(w)
}

// partTable shows whether fast sites have dominated an asynchronous job. Of many sites it shows the busiest and the idlest.
func partTable(w io.Writer, s *run.Summary) {
	const atEachEnd = 5
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Sites)), func(name string) bool { return s.Sites[name].Participation == nil })
	if len(names) == 0 {
		return
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(s.Sites[b].Updates, s.Sites[a].Updates) })
	t, rows := &table{indent: "  "}, 0.0
	for _, name := range names {
		rows += float64(s.Sites[name].TrainRows)
	}
	t.add("site", "updates", "share", "share of rows", "staleness", "dropped")
	for i, name := range names {
		if site := s.Sites[name]; i < atEachEnd || i >= len(names)-atEachEnd {
			t.add(name, count(site.Updates), fmt.Sprintf("%.1f%%", 100*site.UpdateShare), fmt.Sprintf("%.1f%%", 100*float64(site.TrainRows)/rows),
				fmt.Sprintf("%.1f", site.Staleness), count(site.Dropped))
		} else if i == atEachEnd {
			t.add("...")
		}
	}
	_ = t.write(w)
	fmt.Fprintln(w)
}

// writeResult closes a run: how it ended, its scores, and what to try next, on the file sample.
func writeResult(w io.Writer, result *run.Result, comparison []run.Contender, dir, sample string) error {
	var text strings.Builder
	writeEnding(&text, result)
	partTable(&text, result.Summary)
	prunedTable(&text, result.Summary)
	importanceTable(&text, result.Model.Importance())
	coefficientTable(&text, result)
	scoreTable(&text, result.Summary)
	comparisonTable(&text, comparison)
	if text.WriteString(reportLine(dir, run.ReportFile)); comparison != nil {
		fmt.Fprintf(&text, "That of the comparison is %s.\n", fault.Printable(filepath.Join(dir, run.ComparisonPage)))
	}
	if file := filepath.Join(dir, model.FileName); result.Model.HasTrainer() {
		fmt.Fprintf(&text, "The run is in %s. The trainer's tensors are in %s.\n", fault.Printable(dir), fault.Printable(file))
	} else {
		fmt.Fprintf(&text, "The run is in %s. Next, try:\n  consort predict %s %s\n", fault.Printable(dir), shellWord(file), shellWord(sample))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func ending(s *run.Summary) string {
	return map[string]string{
		run.ByRounds:   "as planned",
		run.Converged:  "until it converged",
		run.ByUpdates:  "until stop.updates",
		run.ByTarget:   "until stop.target was met",
		run.ByPatience: "until the validation loss stopped falling",
		run.ByTime:     "until stop.time",
		run.ByPrivacy:  "until the privacy budget was spent",
	}[s.Stopped]
}

// sampleFile is one of the job's own data files, by its shortest name.
func sampleFile(j *job.Job) string {
	path := cmp.Or(j.Files()...)
	if test := j.Simulate.Test; test != nil {
		path = test.Inputs[0]
	}
	if here, err := filepath.Abs("."); err == nil {
		if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
			return relative
		}
	}
	return path
}
