package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
)

// Census says how many rows each member has, in name order.
type Census struct {
	Sites   []SiteRows `json:"sites"`
	Refused []string   `json:"refused,omitempty"` // joined late, with data that does not fit
	// Reported says that the rows are those of the trainers' last replies. Before its first, a split with data is uncounted.
	Reported bool `json:"reported,omitempty"`

	hasLearned bool
}

const uncounted = -1

// SiteRows is one member's rows.
type SiteRows struct {
	Name         string  `json:"name"`
	External     bool    `json:"external,omitempty"`
	Idle         bool    `json:"idle,omitempty"` // it is outside a valuation's coalition, and only scores
	Splits       []int64 `json:"splits"`         // in the order of data.AllSplits
	Classes      []int64 `json:"classes"`        // over all splits
	TrainClasses []int64 `json:"train_classes"`
	TrainSize    int64   `json:"train_size,omitempty"`
	Joined       int     `json:"joined,omitempty"` // its first round, if it came late
	Left         int     `json:"left,omitempty"`   // the first round without it
}

func (c *Census) search(site string) (int, bool) {
	return slices.BinarySearchFunc(c.Sites, site, func(s SiteRows, name string) int { return strings.Compare(s.Name, name) })
}

func (c *Census) find(site string) *SiteRows {
	if i, ok := c.search(site); ok {
		return &c.Sites[i]
	}
	return nil
}

func (c *Census) add(j *job.Job, site string, out *count) *SiteRows {
	i, _ := c.search(site)
	c.Sites = slices.Insert(c.Sites, i, SiteRows{
		Name: site, External: slices.Contains(j.Members.External, site), Idle: !j.Trains(site),
		Splits: slices.Clone(out.Rows), Classes: slices.Clone(out.Classes), TrainClasses: slices.Clone(out.TrainClasses), TrainSize: out.TrainSize,
	})
	return &c.Sites[i]
}

// isOf reports whether the census has taken in a roster.
func (c *Census) isOf(roster []string) bool {
	next := 0
	for i := range c.Sites {
		for next < len(roster) && slices.Contains(c.Refused, roster[next]) {
			next++
		}
		if c.Sites[i].Left > 0 {
			continue
		}
		if next == len(roster) || roster[next] != c.Sites[i].Name {
			return false
		}
		next++
	}
	return !slices.ContainsFunc(roster[next:], func(site string) bool { return !slices.Contains(c.Refused, site) })
}

// pooled adds up the training rows of the present members.
func (c *Census) pooled(slotRows [][]int64) *Pooled {
	p := &Pooled{Rows: c.Rows(data.Train), ClassRows: make([]int64, len(c.Sites[0].Classes)), SlotRows: slotRows}
	for i := range c.Sites {
		if c.Sites[i].rows(data.Train) > 0 {
			for k, rows := range c.Sites[i].TrainClasses {
				p.ClassRows[k] += rows
			}
		}
	}
	return p
}

// CheckRows compares the rows that a reply claims with those that its site counted when it joined. A trainer's are noted instead.
func (c *Census) CheckRows(site string, split data.Split, claimed int64) error {
	switch counted := &c.find(site).Splits[slices.Index(data.AllSplits, split)]; {
	case claimed == *counted:
	case !c.Reported || *counted == 0:
		return fmt.Errorf("its count of %s rows is %d, but was %d when it joined", split, claimed, *counted)
	case claimed > 0:
		*counted, c.hasLearned = claimed, true
	}
	return nil
}

// rows counts those of the site's rows of some splits that the job uses, and one for a split that is uncounted.
func (s *SiteRows) rows(splits ...data.Split) (rows int64) {
	for _, split := range splits {
		if !s.External && s.Left == 0 && (!s.Idle || split != data.Train) {
			count := s.Splits[slices.Index(data.AllSplits, split)]
			rows += max(count, -count)
		}
	}
	return rows
}

// Externals lists the sites that are only scored.
func (c *Census) Externals() (sites []string) {
	for i := range c.Sites {
		if c.Sites[i].External && c.Sites[i].Left == 0 {
			sites = append(sites, c.Sites[i].Name)
		}
	}
	return sites
}

// Rows counts the rows of one split at all sites that are not external.
func (c *Census) Rows(split data.Split) (rows int64) {
	for i := range c.Sites {
		rows += c.Sites[i].rows(split)
	}
	return rows
}

// Inside counts the sites that are present and not external.
func (c *Census) Inside() int { return len(c.Present()) - len(c.Externals()) }

// TrainingSites lists those that have training rows.
func (c *Census) TrainingSites() []string { return c.having(data.Train) }

// TrainingRows yields the same sites, with their rows. One that is uncounted is taken to have the mean of the others.
func (c *Census) TrainingRows() iter.Seq2[string, int64] {
	var counted, countedRows int64
	for i := 0; c.Reported && i < len(c.Sites); i++ {
		if rows := c.Sites[i].Splits[0]; rows > 0 {
			counted, countedRows = counted+1, countedRows+rows
		}
	}
	return func(yield func(string, int64) bool) {
		for i := range c.Sites {
			rows := c.Sites[i].rows(data.Train)
			if rows > 0 && c.Sites[i].Splits[0] == uncounted && counted > 0 {
				rows = countedRows / counted
			}
			if rows > 0 && !yield(c.Sites[i].Name, rows) {
				return
			}
		}
	}
}

// AllTrainingRows is the sum of TrainingRows.
func (c *Census) AllTrainingRows() (all int64) {
	for _, rows := range c.TrainingRows() {
		all += rows
	}
	return all
}

// TrainingRowsAt counts one site's.
func (c *Census) TrainingRowsAt(site string) int64 { return c.find(site).rows(data.Train) }

// TrainingSize is about the number of pairs in a site's training rows, if they are streamed.
func (c *Census) TrainingSize(site string) int64 { return c.find(site).TrainSize }

// Present lists the sites that have not left, external ones too.
func (c *Census) Present() (sites []string) {
	for i := range c.Sites {
		if c.Sites[i].Left == 0 {
			sites = append(sites, c.Sites[i].Name)
		}
	}
	return sites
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
		counted := slices.DeleteFunc(slices.Clone(s.Splits), func(rows int64) bool { return rows == uncounted })
		site := &run.Site{Rows: total(counted), TrainRows: max(0, s.Splits[0]), External: s.External, Joined: s.Joined, Left: s.Left, Classes: map[string]int64{}}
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

// CheckScored is CheckRows for the splits that are scored.
func (c *Census) CheckScored(site string, validation, test int64) error {
	return cmp.Or(c.CheckRows(site, data.Validation, validation), c.CheckRows(site, data.Test, test))
}
