package export

import (
	"math"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// column is one of a model's raw columns, with the rules by which a file's cells become its values.
type column struct {
	data.Feature
	isPixel     bool
	transforms  []job.Transform
	missingKeys []string  // of a category
	missing     []float64 // of a number

	reached map[float32]float64
}

func columnsOf(s *data.Schema) ([]*column, error) {
	var columns []*column
	named := map[string]bool{"": true}
	for _, feature := range s.RawColumns() {
		if named[feature.Name] {
			return nil, fault.Input("the model is damaged: the column name %s is empty or repeated; copy it again", fault.Quote(feature.Name))
		}
		named[feature.Name] = true
		c := &column{Feature: feature, isPixel: s.Image != nil}
		if columns = append(columns, c); s.Features == nil {
			continue
		}
		if c.Categorical {
			c.missingKeys = s.MissingKeys(c.Name)
		} else {
			c.transforms, c.missing = s.Transforms(c.Name), s.MissingNumbers(c.Name)
		}
	}
	return columns, nil
}

// value is what the model sees of a number. It never falls as the number rises, and is infinite where predict refuses the number.
func (c *column) value(number float64) float32 {
	if c.isPixel {
		return float32(number) * data.PixelScale
	}
	for _, t := range c.transforms {
		if !t.Takes(number) {
			return float32(math.Inf(-1))
		}
		number = t.Apply(number)
	}
	return float32(number)
}

// firstReaching returns the least number whose value is at least a threshold, which may be infinite. Trees
// compare raw numbers with it, so no runtime's logarithm or rounding can move a number across a split.
func (c *column) firstReaching(threshold float32) float64 {
	if first, known := c.reached[threshold]; known {
		return first
	}
	const sign = 1 << 63
	numberAt := func(rank uint64) float64 {
		if rank < sign {
			return -math.Float64frombits(sign - rank)
		}
		return math.Float64frombits(rank - sign)
	}
	infinity := math.Float64bits(math.Inf(1))
	low, high := sign-infinity, sign+infinity
	for low < high {
		if middle := low + (high-low)/2; c.value(numberAt(middle)) >= threshold {
			high = middle
		} else {
			low = middle + 1
		}
	}
	if c.reached == nil {
		c.reached = map[float32]float64{}
	}
	c.reached[threshold] = numberAt(low)
	return numberAt(low)
}

// meaning says what the caller passes for a number.
func (c *column) meaning() string {
	switch {
	case c.Date:
		return "days since 1970-01-01, or NaN if missing"
	case c.Boolean:
		return "1 for true, 0 for false, or NaN if missing"
	}
	return "a number in the data's own units, or NaN if missing"
}

// numberUsage says what the caller passes for each kind of number among the columns.
func numberUsage(columns []*column) (lines []string) {
	var meanings []string
	names := map[string][]string{}
	for _, c := range columns {
		if meaning := c.meaning(); !c.Categorical {
			if names[meaning] = append(names[meaning], c.Name); len(names[meaning]) == 1 {
				meanings = append(meanings, meaning)
			}
		}
	}
	for _, meaning := range meanings {
		lines = append(lines, fault.List(names[meaning])+": "+meaning+".")
	}
	return lines
}

// categoryUsage says what the caller passes for the categorical columns, if there are any.
func categoryUsage(columns []*column, meaning string) []string {
	var names []string
	for _, c := range columns {
		if c.Categorical {
			names = append(names, c.Name)
		}
	}
	if names == nil {
		return nil
	}
	return []string{fault.List(names) + ": " + meaning + "."}
}
