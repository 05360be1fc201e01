package run

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
)

// The files of "consort stats".
const (
	StatsFile      = "stats.json"
	StatsTableFile = "stats.csv"
	StatsPage      = "stats.html"
)

// StatsFormat is the version of Stats.
const StatsFormat = 1

// Stats describes the rows of a job's sites.
type Stats struct {
	Format   int                  `json:"format"`
	Job      string               `json:"job"`
	ID       string               `json:"id,omitempty"` // at its coordinator; a simulation has none
	Rows     int64                `json:"rows"`         // of the sites that are not external
	Sites    map[string]StatsSite `json:"sites"`
	Columns  []StatsColumn        `json:"columns"` // the label first
	Findings []Finding            `json:"findings"`
	Warnings []string             `json:"warnings,omitempty"`
}

// StatsSite is one of those sites.
type StatsSite struct {
	Rows     int64 `json:"rows"`
	Groups   int64 `json:"groups,omitempty"`
	MinCount int   `json:"min_count"`
	External bool  `json:"external,omitempty"`
}

// The types of a StatsColumn.
const (
	NumberColumn   = "number"
	DateColumn     = "date" // in days since 1970
	CategoryColumn = "category"
)

// StatsColumn is one column at every site.
type StatsColumn struct {
	Name  string             `json:"name"`
	Type  string             `json:"type"`
	Label bool               `json:"label,omitempty"`
	All   Total              `json:"all"`
	Sites map[string]Figures `json:"sites"`
}

// Figures describe a column at one site. What is withheld is nil.
type Figures struct {
	Missing       *int64            `json:"missing"`
	MostlyMissing bool              `json:"mostly_missing,omitempty"` // which is why Missing is withheld
	Mean          *float64          `json:"mean,omitempty"`
	SD            *float64          `json:"sd,omitempty"`
	Categories    map[string]*int64 `json:"categories,omitempty"`
	Withheld      int64             `json:"withheld,omitempty"` // the rows that neither Categories nor Missing counts
}

// Total is what the sites' figures add up to.
type Total struct {
	Figures
	Partial bool `json:"partial,omitempty"` // a site has withheld Missing or Mean
}

// Finding tells of sites that are far from the rest.
type Finding struct {
	Column string   `json:"column"`
	Kind   string   `json:"kind"`
	Sites  []string `json:"sites"`
	Text   string   `json:"text"`
}

// ParseStats reads what a coordinator has stored.
func ParseStats(content []byte) (*Stats, error) {
	s := &Stats{}
	if err := json.Unmarshal(content, s); s.Format > StatsFormat {
		return nil, fault.Newer("table of statistics", s.Format, StatsFormat)
	} else if err != nil {
		return nil, errors.New("the job's statistics at the coordinator are damaged")
	}
	return s, nil
}

// MakeStatsFolder makes a folder for Write, if need be.
func MakeStatsFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fault.Input("%s cannot be the folder for the statistics: %w; choose another --out", dir, disk.Cause(err))
	}
	return nil
}

// HoldsStats reports whether a folder has anything that new statistics would replace.
func HoldsStats(dir string) bool {
	return Exists(dir, StatsTableFile) || Exists(dir, StatsFile) || Exists(dir, StatsPage)
}

// Write stores the statistics, in place of any earlier ones.
func (s *Stats) Write(dir string) error {
	content, err := json.MarshalIndent(s, "", "  ")
	if err = errors.Join(err, MakeStatsFolder(dir)); err != nil {
		return err
	}
	rows := [][]string{append([]string{"column", "statistic", "all"}, s.Headings()...)}
	for _, line := range s.Lines(0) {
		row := []string{line.Column, line.Statistic, line.All.Text}
		for _, cell := range line.Sites {
			row = append(row, cell.Text)
		}
		rows = append(rows, row)
	}
	return errors.Join(WriteCSV(filepath.Join(dir, StatsTableFile), rows), disk.ReplaceWith(filepath.Join(dir, StatsFile), append(content, '\n')))
}
