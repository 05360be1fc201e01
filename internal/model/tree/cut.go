package tree

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/tensor"
)

// pattern maps a number to 32 bits that sort as the numbers do. -0 counts as 0.
func pattern(value float32) uint32 {
	bits := math.Float32bits(value)
	if bits == 1<<31 {
		bits = 0
	}
	return bits ^ (uint32(int32(bits)>>31) | 1<<31)
}

func fromPattern(p uint32) float32 { return math.Float32frombits(p ^ (uint32(int32(^p)>>31) | 1<<31)) }

const (
	firstBits, laterBits = 12, 4
	leastHeavy           = 5 // a cell of so few rows is never looked into
)

// MaxCells bounds a vector of sums, unless one column or node alone needs more.
const MaxCells = 1 << 21

// Probe asks how the values in some cells spread over the next bits of their patterns.
// A cell is a column's values that share their leading Known bits.
type Probe struct {
	Known    int     `json:"known"`
	Columns  []int32 `json:"columns"` // rising, and within one column by prefix
	Prefixes []int64 `json:"prefixes"`
}

func (p *Probe) bits() int {
	if p.Known == 0 {
		return firstBits
	}
	return laterBits
}

// Len is the length of the answer.
func (p *Probe) Len() int { return tensor.PackedLen(len(p.Columns) << p.bits()) }

// Count answers a probe for one holder's rows.
func (p *Probe) Count(columns Columns, rows []int32, threads int) tensor.Packed {
	var starts []int
	for i, column := range p.Columns {
		if i == 0 || column != p.Columns[i-1] {
			starts = append(starts, i)
		}
	}
	starts = append(starts, len(p.Columns))
	counts := make([]int64, p.Len())
	parallel.For(threads, len(starts)-1, func(_, c int) {
		p.countColumn(counts[starts[c]<<p.bits():], columns, int(p.Columns[starts[c]]), p.Prefixes[starts[c]:starts[c+1]], rows)
	})
	return tensor.Pack(counts)
}

func (p *Probe) countColumn(counts []int64, columns Columns, column int, prefixes []int64, rows []int32) {
	var first [1 << firstBits]int32 // by a pattern's leading bits: the first cell that has them, counted from 1
	if p.Known > 0 {
		for i, prefix := range slices.Backward(prefixes) {
			first[prefix>>(p.Known-firstBits)] = int32(i + 1)
		}
	}
	var values [1024]float32
	for rows := range slices.Chunk(rows, len(values)) {
		columns.Raw(values[:], column, rows)
		for _, value := range values[:len(rows)] {
			bits := pattern(value)
			switch leading := bits >> (32 - firstBits); {
			case value != value:
			case p.Known == 0:
				counts[leading]++
			case first[leading] > 0:
				prefix, cell := int64(bits>>(32-p.Known)), int(first[leading]-1)
				for cell < len(prefixes)-1 && prefixes[cell] < prefix {
					cell++
				}
				if prefixes[cell] == prefix {
					counts[cell<<laterBits|int(bits>>(32-p.Known-laterBits))%(1<<laterBits)]++
				}
			}
		}
	}
}

type cell struct {
	low  uint32 // its lowest pattern
	rows int64
}

// Cut finds at most limit bins for each column, from sums alone. slotRows holds the
// rows in each slot of a categorical column, and sum answers a probe over all rows.
//
// It looks closer only where many rows lie, and then merges the lightest
// neighbours. Unlike quantiles, that keeps a rare value with a bin of its own.
func Cut(slotRows [][]int64, rows int64, limit int, sum func(*Probe) ([]int64, error)) (*Bins, error) {
	cells, heavy := make([][]cell, len(slotRows)), &Probe{}
	for column, slots := range slotRows {
		if len(slots) == 0 {
			heavy.Columns, heavy.Prefixes = append(heavy.Columns, int32(column)), append(heavy.Prefixes, 0)
		}
	}
	for len(heavy.Columns) > 0 {
		bits := heavy.bits()
		next := &Probe{Known: heavy.Known + bits}
		for from, to := 0, 0; from < len(heavy.Columns); from = to {
			to = min(len(heavy.Columns), from+MaxCells>>bits)
			part := &Probe{Known: heavy.Known, Columns: heavy.Columns[from:to], Prefixes: heavy.Prefixes[from:to]}
			counts, err := sum(part)
			if err != nil {
				return nil, err
			}
			for i, count := range counts[:(to-from)<<bits] {
				column, prefix := part.Columns[i>>bits], part.Prefixes[i>>bits]<<bits|int64(i%(1<<bits))
				if next.Known < 32 && count > leastHeavy && count*int64(limit) > rows {
					next.Columns, next.Prefixes = append(next.Columns, column), append(next.Prefixes, prefix)
				} else if count > 0 {
					cells[column] = append(cells[column], cell{uint32(prefix << (32 - next.Known)), count})
				}
			}
		}
		heavy = next
	}

	bins := &Bins{Columns: make([]ColumnBins, len(slotRows))}
	for column, slots := range slotRows {
		if bins.Columns[column] = numberBins(cells[column], rows, limit); len(slots) > 0 {
			bins.Columns[column] = categoryBins(slots, rows)
		}
	}
	if len(bins.usable()) == 0 {
		return nil, ErrNoColumn
	}
	return bins, nil
}

// ErrNoColumn means that no column can be split.
var ErrNoColumn = errors.New("every column holds one value in all training rows")

func numberBins(cells []cell, rows int64, limit int) (b ColumnBins) {
	for _, c := range cells {
		rows -= c.rows
	}
	if b.HasMissing = rows > 0; b.HasMissing {
		limit = min(limit, maxBins-1)
	}
	slices.SortFunc(cells, func(a, b cell) int { return cmp.Compare(a.low, b.low) })
	for len(cells) > limit {
		lightest, least := 0, int64(math.MaxInt64)
		for i := range len(cells) - 1 {
			if total := cells[i].rows + cells[i+1].rows; total < least {
				lightest, least = i, total
			}
		}
		cells[lightest].rows = least
		cells = slices.Delete(cells, lightest+1, lightest+2)
	}
	for _, c := range cells[min(1, len(cells)):] {
		b.Edges = append(b.Edges, fromPattern(c.low))
	}
	b.Present = len(cells)
	return b
}

// categoryBins gives a bin to each category that has rows. The others, and the
// rarest if there are too many, share the last one with "other".
func categoryBins(slotRows []int64, rows int64) (b ColumnBins) {
	var own []int
	for slot, count := range slotRows {
		if rows -= count; count > 0 && slot < len(slotRows)-1 {
			own = append(own, slot)
		}
	}
	slices.SortStableFunc(own, func(a, b int) int { return cmp.Compare(slotRows[b], slotRows[a]) })
	own = own[:min(len(own), maxBins-2)]
	slices.Sort(own)
	b.BinOf, b.Present, b.HasMissing = slices.Repeat([]int{len(own)}, len(slotRows)), len(own)+1, rows > 0
	for bin, slot := range own {
		b.BinOf[slot] = bin
	}
	return b
}
