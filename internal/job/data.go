package job

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// Task is the kind of prediction.
type Task string

// The tasks.
const (
	Binary     Task = "binary"
	Multiclass Task = "multiclass"
	Regression Task = "regression"
)

// LibSVM is the format of sparse data.
const LibSVM = "libsvm"

// Data says which data the job reads, and how.
type Data struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Format  string `json:"format" oneof:"csv idx libsvm"`
	Rules
	Reading
	Group   string             `json:"group"`
	Bounds  map[string][]Bound `json:"bounds"` // public ranges, for differential privacy
	Holdout Holdout            `json:"holdout"`
}

// Rules decide what a file's cells mean. A model stores them.
type Rules struct {
	Header      []string               `json:"header,omitempty"`
	Label       string                 `json:"label,omitempty"`
	Task        Task                   `json:"task,omitempty" oneof:"binary multiclass regression"`
	Positive    []string               `json:"positive,omitempty"`
	Negative    []string               `json:"negative,omitempty"`
	Use         []string               `json:"use,omitempty"`
	Drop        []string               `json:"drop,omitempty"`
	Categorical Categorical            `json:"categorical,omitempty"`
	Missing     map[string][]string    `json:"missing,omitempty"`
	Transform   map[string][]Transform `json:"transform,omitempty"`
	Width       int64                  `json:"width,omitempty" range:"[1,4294967296]"` // of sparse data: the highest index allowed
	Image       *Image                 `json:"image,omitempty"`
}

// Reading settles what a file leaves open. A site's own comes before its job's. A model does not store it: the next file may be written otherwise.
type Reading struct {
	Sheet        string `json:"sheet"`
	Decimal      string `json:"decimal" oneof:"point comma"`
	Dates        string `json:"dates" oneof:"day_first month_first year_first"`
	EarliestYear int    `json:"earliest_year" range:"[1000,9900]"` // of the hundred that two digits can mean
}

// Check is for settings that come from no file.
func (r Reading) Check() error {
	switch {
	case !slices.Contains([]string{"", "point", "comma"}, r.Decimal):
		return fault.Input("--decimal is %s; give point or comma", fault.Quote(r.Decimal))
	case !slices.Contains([]string{"", "day_first", "month_first", "year_first"}, r.Dates):
		return fault.Input("--dates is %s; give day_first, month_first or year_first", fault.Quote(r.Dates))
	case r.EarliestYear != 0 && (r.EarliestYear < 1000 || r.EarliestYear > 9900):
		return fault.Input("--earliest-year is %d; give a year in four digits, such as 1940", r.EarliestYear)
	}
	return nil
}

// Over returns the settings, with others where it has none.
func (r Reading) Over(others Reading) Reading {
	return Reading{cmp.Or(r.Sheet, others.Sheet), cmp.Or(r.Decimal, others.Decimal), cmp.Or(r.Dates, others.Dates), cmp.Or(r.EarliestYear, others.EarliestYear)}
}

// Holdout gives the shares of a site's rows that are kept out of training,
// for each split that has no source of its own.
type Holdout struct {
	Validation float64 `json:"validation" default:"0.1" range:"[0,1)"`
	Test       float64 `json:"test" default:"0.1" range:"[0,1)"`
	Seed       int64   `json:"seed" default:"1"`
}

// Transform changes a number as it is read. Exactly one field is set.
type Transform struct {
	Log1p *Plain    `json:"log1p,omitempty"`
	Clip  []float64 `json:"clip,omitempty"`
}

func (Transform) choice() {}

// Categorical maps each categorical column to its values, or to nil if the sites report them.
type Categorical map[string][]string

func (c *Categorical) decode(d *decoder, node *yaml.Node, key string) {
	if node.Kind == yaml.MappingNode {
		d.value(reflect.ValueOf((*map[string][]string)(c)).Elem(), node, key)
		return
	}
	var columns []string
	d.value(reflect.ValueOf(&columns).Elem(), node, key)
	*c = Categorical{}
	for _, column := range columns {
		(*c)[column] = nil
	}
}

func (c *Categorical) plain() any {
	for _, values := range *c {
		if values != nil {
			return map[string][]string(*c)
		}
	}
	return append([]string{}, sortedKeys(*c)...) // empty, not null
}

// Apply transforms a value that it Takes.
func (t Transform) Apply(value float64) float64 {
	if t.Log1p != nil {
		return math.Log1p(value)
	}
	return min(max(value, t.Clip[0]), t.Clip[1])
}

// Takes reports whether Apply is defined for a value.
func (t Transform) Takes(value float64) bool { return t.Log1p == nil || value > -1 }
