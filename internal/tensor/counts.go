package tensor

import (
	"errors"
	"iter"
	"slices"
)

// Counts is a long vector of integers, most of them zero, such as a fine histogram.
type Counts struct {
	Length int64   `json:"length"`
	Cells  []int64 `json:"cells"` // rising
	Values []int64 `json:"values"`
}

// Tally counts how often each cell occurs. It sorts cells.
func Tally(length int64, cells []int64) Counts {
	slices.Sort(cells)
	c := Counts{Length: length}
	for i, cell := range cells {
		if i == 0 || cell != cells[i-1] {
			c.Cells, c.Values = append(c.Cells, cell), append(c.Values, 0)
		}
		c.Values[len(c.Values)-1]++
	}
	return c
}

// Len is the length of the vector.
func (c *Counts) Len() int { return int(c.Length) }

// Check reports whether counts that came from elsewhere are well formed.
func (c *Counts) Check() error {
	if len(c.Cells) != len(c.Values) {
		return errors.New("its cells and values differ in number")
	}
	previous := int64(-1)
	for i, cell := range c.Cells {
		if cell <= previous || cell >= c.Length || c.Values[i] <= 0 {
			return errors.New("its cells are out of order or range, or a count is not positive")
		}
		previous = cell
	}
	return nil
}

// Add adds other to c. It merges from the back, so that adding a few cells to many moves memory in blocks.
func (c *Counts) Add(other *Counts) {
	places, fresh := make([]int, len(other.Cells)), 0 // -1 where the cell is already there
	for i, cell := range other.Cells {
		place, found := slices.BinarySearch(c.Cells, cell)
		if found {
			c.Values[place] += other.Values[i]
			place = -1
		} else {
			fresh++
		}
		places[i] = place
	}
	end := len(c.Cells)
	c.Cells, c.Values = slices.Grow(c.Cells, fresh)[:end+fresh], slices.Grow(c.Values, fresh)[:end+fresh]
	for i, place := range slices.Backward(places) {
		if place < 0 {
			continue
		}
		copy(c.Cells[place+fresh:], c.Cells[place:end])
		copy(c.Values[place+fresh:], c.Values[place:end])
		fresh, end = fresh-1, place
		c.Cells[place+fresh], c.Values[place+fresh] = other.Cells[i], other.Values[i]
	}
}

// Between yields the cells in [from, to) that are not zero, and their counts.
func (c *Counts) Between(from, to int64) iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		i, _ := slices.BinarySearch(c.Cells, from)
		for i < len(c.Cells) && c.Cells[i] < to && yield(c.Cells[i], c.Values[i]) {
			i++
		}
	}
}
