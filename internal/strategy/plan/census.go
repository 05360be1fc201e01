package plan

import (
	"iter"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/run"
)

// Census says how many rows each member has, in name order.
type Census struct {
	Sites []SiteRows `json:"sites"`
}

// SiteRows is one member's rows.
type SiteRows struct {
	Name     string  `json:"name"`
	External bool    `json:"external,omitempty"`
	Splits   []int64 `json:"splits"`  // in the order of data.AllSplits
	Classes  []int64 `json:"classes"` // over all splits
}

func (c *Census) add(site string, out *count, external bool) {
	c.Sites = append(c.Sites, SiteRows{site, external, slices.Clone(out.Rows), slices.Clone(out.Classes)})
}

// rows counts the site's rows of some splits, unless it is external.
func (s *SiteRows) rows(splits ...data.Split) (rows int64) {
	for _, split := range splits {
		if !s.External {
			rows += s.Splits[slices.Index(data.AllSplits, split)]
		}
	}
	return rows
}

// Rows counts the rows of one split at all sites that are not external.
func (c *Census) Rows(split data.Split) (rows int64) {
	for i := range c.Sites {
		rows += c.Sites[i].rows(split)
	}
	return rows
}

// Trainers lists the sites that have training rows.
func (c *Census) Trainers() []string { return c.having(data.Train) }

// TrainingRows yields the same sites, with their rows.
func (c *Census) TrainingRows() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for i := range c.Sites {
			if rows := c.Sites[i].rows(data.Train); rows > 0 && !yield(c.Sites[i].Name, rows) {
				return
			}
		}
	}
}

// Scorers lists the sites whose validation or test rows count in the totals.
func (c *Census) Scorers() []string { return c.having(data.Validation, data.Test) }

func (c *Census) having(splits ...data.Split) (sites []string) {
	for i := range c.Sites {
		if c.Sites[i].rows(splits...) > 0 {
			sites = append(sites, c.Sites[i].Name)
		}
	}
	return sites
}

// Sites returns the census as a summary shows it.
func (p *Plan) Sites() map[string]*run.Site {
	sites := make(map[string]*run.Site, len(p.Census.Sites))
	for _, s := range p.Census.Sites {
		site := &run.Site{Rows: total(s.Splits), TrainRows: s.rows(data.Train), External: s.External, Classes: map[string]int64{}}
		for k, rows := range s.Classes {
			if rows > 0 {
				site.Classes[p.Design.Schema.Classes[k]] = rows
			}
		}
		sites[s.Name] = site
	}
	return sites
}

func total(counts []int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
