// Package stats gathers a study's "Table 1" from its sites, and finds those that are far from the rest.
package stats

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Limits, since the table holds every site's figures.
const (
	maxSites = 1000
	maxCells = 200_000 // sites times columns
)

type request struct {
	Schema *data.Schema `json:"schema"`
}

var summaryOp = &fed.Op[request, data.Summary]{
	Name: "stats.summary", NeedsAll: true,
	Sends: "the rows, file warnings and, per column, missing rows, mean, spread and counts of common values",
	Run: func(ctx context.Context, call *fed.Call, in *request) (*data.Summary, error) {
		files, err := call.Data(nil)
		if err != nil {
			return nil, err
		}
		// The event is the one that the site has approved, whatever the task says.
		schema := *in.Schema
		schema.Rules = call.Job.Data.Rules
		schema.Rules.Task = in.Schema.Task()
		return schema.Summarise(ctx, files, call.MinCount())
	},
	Check: func(in *request, out *data.Summary) error { return out.Check(in.Schema) },
}

// Ops is all that a job from job.ForStats may ask of a site.
var Ops = []fed.Handler{plan.ColumnsOp, summaryOp}

// Gather asks every site, in one Step.
func Gather(ctx context.Context, r *fed.Round, j *job.Job, warnings []string) (*run.Stats, error) {
	roster, err := r.Roster(ctx)
	if err != nil {
		return nil, err
	}
	if len(roster) > maxSites {
		return nil, fault.Input("%d sites are past the limit of %d for statistics; choose some with members.sites, or simulate fewer", len(roster), maxSites)
	}
	schema, err := plan.AgreeColumns(ctx, r, j, roster)
	if err != nil {
		return nil, err
	}
	if columns := len(schema.Features) + 1; len(roster)*columns > maxCells {
		return nil, fault.Input("%d sites times %d columns are past the limit of %d cells; choose some with data.use or members.sites", len(roster), columns, maxCells)
	}
	var sites []*site
	noted := &plan.Agreed{Warnings: slices.Clone(warnings)}
	err = summaryOp.Ask(ctx, r, roster, &request{schema}, func(name string, out *data.Summary) error {
		sites = append(sites, &site{Summary: out, name: name, external: slices.Contains(j.Stats.External, name), grouped: j.Data.Group != ""})
		for _, note := range out.Notes {
			noted.Warn("%s", fault.Printable(note))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	table := tabulate(schema, sites)
	table.Job, table.Warnings = j.Name, noted.Warnings
	return table, nil
}

// site is one site's reply.
type site struct {
	*data.Summary
	name              string
	external, grouped bool
}

// cell is one column at one site.
type cell struct {
	*site
	*data.ColumnSummary
}

// present is the number of rows that have a value. If Missing is withheld, it is at most that.
func (c cell) present() int64 {
	if c.Missing == nil {
		return c.Rows
	}
	return c.Rows - *c.Missing
}

// untold is the number of rows that no count of a category, or of missing values, covers.
func (c cell) untold() int64 {
	rows := c.present()
	for _, category := range c.Categories {
		rows -= category.Rows
	}
	return rows
}

// tabulate uses the replies alone, so no total can give back what a site has withheld.
func tabulate(schema *data.Schema, sites []*site) *run.Stats {
	table := &run.Stats{Format: run.StatsFormat, Sites: map[string]run.StatsSite{}, Findings: []run.Finding{}}
	for _, s := range sites {
		if table.Sites[s.name] = (run.StatsSite{Rows: s.Rows, Groups: s.Groups, MinCount: s.MinCount, External: s.external}); !s.external {
			table.Rows += s.Rows
		}
	}
	features := append(slices.Clone(schema.Features), data.Feature{Name: schema.Rules.Label})
	for n := range features {
		i := (n + len(features) - 1) % len(features) // the label comes first
		column := run.StatsColumn{Name: features[i].Name, Type: run.NumberColumn, Label: n == 0, Sites: map[string]run.Figures{}}
		if schema.HasShares(i) {
			column.Type = run.CategoryColumn
		} else if features[i].Date {
			column.Type = run.DateColumn
		}
		cells := make([]cell, len(sites))
		for k, s := range sites {
			cells[k] = cell{s, &s.Columns[i]}
			column.Sites[s.name] = cells[k].figures(column.Type)
		}
		column.All = total(slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.external }), column.Type)
		table.Columns, table.Findings = append(table.Columns, column), append(table.Findings, find(&column, cells)...)
	}
	return table
}

func (c cell) figures(columnType string) run.Figures {
	f := run.Figures{Missing: c.Missing, MostlyMissing: c.Scarce}
	if c.Spread != nil {
		f.Mean, f.SD = &c.Spread.Mean, &c.Spread.SD
	}
	if columnType == run.CategoryColumn {
		f.Categories, f.Withheld = map[string]*int64{}, c.untold()
	}
	for _, category := range c.Categories {
		if f.Categories[category.Value] = nil; category.Rows > 0 {
			f.Categories[category.Value] = &category.Rows
		}
	}
	return f
}

func total(cells []cell, columnType string) run.Total {
	all, pool := run.Total{Figures: run.Figures{Missing: new(int64)}}, sample{}
	if columnType == run.CategoryColumn {
		all.Categories = map[string]*int64{}
	}
	for _, c := range cells {
		if all.Partial = all.Partial || c.Missing == nil; c.Missing != nil {
			*all.Missing += *c.Missing
		} else if c.Scarce && !c.grouped {
			*all.Missing += max(0, c.Rows-int64(c.MinCount-1))
		}
		switch {
		case columnType == run.CategoryColumn:
			all.Withheld += c.untold()
		case c.Spread != nil:
			pool = pool.with(c.sample())
		case c.present() > 0:
			all.Partial = true
		}
		for _, category := range c.Categories {
			if all.Categories[category.Value] == nil {
				all.Categories[category.Value] = new(int64)
			}
			*all.Categories[category.Value] += category.Rows
		}
	}
	if pool.rows > 0 {
		all.Mean, all.SD = new(pool.mean), new(pool.sd())
	}
	return all
}

// sample is the numbers of a column at one site, or at several.
type sample struct {
	sites         []string
	rows, holders float64
	mean, squares float64
	codes         []float64 // nil unless all have some
	spiked        bool      // some placeholder is common
}

func (c cell) sample() sample {
	rows := float64(c.present())
	return sample{[]string{c.name}, rows, rows * c.holdersPerRow(), c.Spread.Mean, c.Spread.SD * c.Spread.SD * (rows - 1), c.Codes, c.Placeholders != nil}
}

// holdersPerRow discounts rows in every test: those of one person are not independent.
func (s *site) holdersPerRow() float64 {
	if !s.grouped {
		return 1
	}
	return float64(max(1, s.Groups)) / float64(s.Rows)
}

func (s sample) sd() float64 { return math.Sqrt(max(0, s.squares) / max(1, s.rows-1)) }

// with pools two samples. Negative rows take some out.
func (s sample) with(other sample) sample {
	if s.rows == 0 {
		return other
	}
	rows, step := s.rows+other.rows, other.mean-s.mean
	pooled := sample{
		sites: append(s.sites, other.sites...), rows: rows, holders: s.holders + other.holders, spiked: s.spiked || other.spiked,
		mean: s.mean + step*other.rows/rows, squares: s.squares + other.squares + step*step*s.rows*other.rows/rows,
	}
	if s.codes != nil && other.codes != nil {
		pooled.codes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.codes, other.codes))))
	}
	return pooled
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
