package kernel

import (
	"iter"
	"math"
	"slices"
)

// Offsets is a non-decreasing list of positions in a buffer. The order lets a
// product check its bounds by looking at the last one alone.
type Offsets struct {
	at       []int32
	adjacent bool // each follows the last by one
}

// Axis is one dimension of a grid: Count positions, Step apart.
type Axis struct{ Count, Step int }

// Grid lists every sum of one position from each axis, the last axis varying
// fastest. It panics if they would decrease.
func Grid(axes ...Axis) Offsets {
	at := []int32{0}
	for _, axis := range axes {
		next := make([]int32, 0, len(at)*axis.Count)
		previous := 0
		for _, base := range at {
			for i := range axis.Count {
				position := int(base) + i*axis.Step
				if position < previous || position > math.MaxInt32 {
					panic("kernel: offsets must rise and fit 31 bits")
				}
				next, previous = append(next, int32(position)), position
			}
		}
		at = next
	}
	adjacent := true
	for i, position := range at {
		adjacent = adjacent && int(position) == i
	}
	return Offsets{at, adjacent}
}

// Len is the number of offsets.
func (o Offsets) Len() int { return len(o.at) }

// At returns one offset.
func (o Offsets) At(i int) int32 { return o.at[i] }

// All yields the offsets with their indices.
func (o Offsets) All() iter.Seq2[int, int32] { return slices.All(o.at) }

// Slice returns the offsets from one index up to another.
func (o Offsets) Slice(from, to int) Offsets { return Offsets{o.at[from:to], o.adjacent} }

// View is a matrix whose element (i, p) is Data[Rows[i]+Cols[p]]. That covers a
// row-major matrix, its transpose, and the patches of an image without
// copying them out, so one product serves dense and convolution layers.
type View struct {
	Data       []float32
	Rows, Cols Offsets
}

// T returns the transpose.
func (v View) T() View { return View{v.Data, v.Cols, v.Rows} }

// Slice returns a block of the matrix.
func (v View) Slice(fromRow, toRow, fromCol, toCol int) View {
	return View{v.Data, v.Rows.Slice(fromRow, toRow), v.Cols.Slice(fromCol, toCol)}
}
