package kernel

import (
	"math/bits"
	"unsafe"
)

// band describes some rows of c = from + a·b to the assembly, which knows its
// fields by their offsets. They are cut into strips of one height, and each strip
// into tiles that fit the registers.
type band struct {
	c, from, a, b      *float32
	rows               *int32 // their offsets in a
	lists              *list  // one per strip
	strips             int
	stride, fromStride int // in bytes; the first is of c
}

// step is one term of the inner dimension: the offsets of a column of a and a row of b.
type step struct{ a, b int32 }

// list is the steps that a strip takes.
type list struct{ begin, end *step }

// siftFunc lists in room, for each strip, those of all the steps at which any of its rows is not zero.
// It is quicker if told that some first steps are of adjacent columns. It may read a vector past the steps, and write one past its lists.
type siftFunc func(band, all, room *byte, count, adjacent int)

// stripFuncs are the kernels for strips of one height.
type stripFuncs struct {
	sift  siftFunc
	tiles []tileFuncs // by vectors-1
}

// tileFuncs compute a band from one column to another, both in bytes. In
// partial, mask selects the lanes of the tile's last vector.
type tileFuncs struct{ whole, partial tileFunc }

type tileFunc func(band *byte, column, end int, mask *int32)

// Tuned on the Fashion-MNIST networks. None of them changes a result.
const (
	// A block of b stays in the first-level cache while every row of a passes over it.
	blockDepth, blockWidth, blockFloats = 128, 256, 10<<10 + 256

	// Images and rectified activations are half zeros, in clumps. From this many
	// vectors a row, finding the steps that a strip can skip costs less than it saves.
	siftVectors = 12
	siftRows    = 2 // taller strips skip less, and single rows wait for b

	maxStrips     = 16 // in a band
	mostPairSteps = 64 // the bits of a word
	maxKept       = 4 * blockDepth
	maxColumns    = 1 << 22 // so that a block's offsets fit a step
)

// stripHeight is the most rows in a strip, and whether their zeros are skipped.
func stripHeight(width int) (tallest int, sifting bool) {
	if width < siftVectors*active.lanes {
		return len(active.strips), false
	}
	return siftRows, true
}

// siftFor chooses the kernel for a band's strips.
func siftFor(a *View, height, strips, depth int) siftFunc {
	if rows := height * strips; active.siftPairs != nil && height == 2 && a.Rows.adjacent && whole(rows) == rows && depth <= mostPairSteps {
		return active.siftPairs
	}
	return active.strips[height-1].sift
}

// MatMul sets c = bias + a·b, where c and b are row-major with len(bias) columns:
//
//	c[i*n+j] = bias[j] + Σ a(i, p) * b[p*n+j]
//
// Terms are added in the order of p. One whose a(i, p) is zero may be skipped, even if b is not finite there.
func MatMul(c []float32, a View, b, bias []float32) { product(c, bias, 0, a, b, len(bias)) }

// MatMulAdd sets c += a·b, where c and b are row-major with n columns:
//
//	c[i*n+j] += Σ a(i, p) * b[p*n+j]
func MatMulAdd(c []float32, a View, b []float32, n int) { product(c, c, n, a, b, n) }

func product(c, from []float32, fromStride int, a View, b []float32, n int) {
	m, k := a.Rows.Len(), a.Cols.Len()
	if active.strips == nil || m == 0 || k == 0 || n == 0 || n > maxColumns {
		productTwin(c, from, fromStride, a, b, n)
		return
	}
	_, _, _ = c[m*n-1], b[k*n-1], a.Data[int(a.Rows.at[m-1])+int(a.Cols.at[k-1])]

	var all [blockDepth + maxLanes/2]step
	var kept [maxKept + maxLanes/2]step
	var lists [maxStrips]list
	band := band{a: &a.Data[0], lists: hidden[list](&lists), stride: 4 * n}
	for j := 0; j < n; j += blockWidth {
		width := min(blockWidth, n-j)
		tallest, sifting := stripHeight(width)
		heights := divide(m, tallest)
		var covers [2]spans
		for h, height := range heights {
			if height.count > 0 {
				covers[h] = cover(active.strips[height.size-1].tiles, width)
			}
		}

		source, sourceStride := from, fromStride
		for p, depth := 0, 0; p < k; p += depth {
			depth = nextStrip(k-p, min(blockDepth, blockFloats/width))
			listSteps(all[:depth], a.Cols.at[p:], int32(n))
			perBand, adjacent := maxStrips, 0
			if a.Cols.adjacent {
				adjacent = depth
			}
			if sifting {
				perBand = maxStrips >> bits.Len(uint(depth-1)/(maxKept/maxStrips)) // a power of two, for siftPairs
			} else {
				for s := range lists {
					lists[s] = list{&all[0], &all[depth]}
				}
			}
			band.b, band.fromStride = &b[p*n+j], 4*sourceStride
			i := 0
			for h, height := range heights {
				for left := height.count; left > 0; left -= band.strips {
					band.c, band.from, band.rows = &c[i*n+j], &source[i*sourceStride+j], &a.Rows.at[i]
					band.strips = min(left, perBand)
					if sifting {
						siftFor(&a, height.size, band.strips, depth)(hidden[byte](&band), hidden[byte](&all), hidden[byte](&kept), depth, adjacent)
					}
					covers[h].run(hidden[byte](&band))
					i += band.strips * height.size
				}
			}
			source, sourceStride = c, n
		}
	}
}

// listSteps pairs columns of a with rows of b. Inlined in product, its loop would run on the stack.
//
//go:noinline
func listSteps(steps []step, cols []int32, n int32) {
	row := int32(0)
	for q, col := range cols[:len(steps)] {
		steps[q] = step{col, row}
		row += n
	}
}

// run is some pieces of one size.
type run struct{ size, count int }

// divide cuts a length into the fewest pieces of at most limit, all of nearly one
// size: a thin last piece would leave the multipliers waiting on their own sums.
func divide(length, limit int) [2]run {
	pieces := (length + limit - 1) / limit
	return [2]run{{length/pieces + 1, length % pieces}, {length / pieces, pieces - length%pieces}}
}

// span is a run of tiles of one shape.
type span struct {
	tile        tileFunc
	column, end int
	mask        *int32
}

type spans [3]span

func (s *spans) run(band *byte) {
	for i := range s {
		if span := &s[i]; span.tile != nil {
			span.tile(band, span.column, span.end, span.mask)
		}
	}
}

// cover returns the tiles that cover width columns.
func cover(tiles []tileFuncs, width int) (spans spans) {
	lanes, column := active.lanes, 0
	widths, partials := divide((width+lanes-1)/lanes, len(tiles)), min(1, width%lanes)
	widths[1].count -= partials
	for i, r := range [3]run{widths[0], widths[1], {widths[1].size, partials}} {
		if r.count > 0 {
			spans[i] = span{tiles[r.size-1].whole, column, column + 4*lanes*r.size*r.count, firstLanes(lanes)}
			column = spans[i].end
		}
	}
	if partials > 0 {
		spans[2].tile, spans[2].mask = tiles[widths[1].size-1].partial, firstLanes(width%lanes)
	}
	return spans
}

// hidden converts a pointer out of sight of escape analysis, which would move
// to the heap whatever is passed to a function value. No kernel keeps its arguments.
//
//go:nosplit
//go:nocheckptr
func hidden[To, From any](p *From) *To {
	address := uintptr(unsafe.Pointer(p))
	return *(**To)(unsafe.Pointer(&address))
}

func productTwin(c, from []float32, fromStride int, a View, b []float32, n int) {
	for i, row := range a.Rows.at {
		out := c[i*n:][:n]
		copy(out, from[i*fromStride:][:n])
		for p, col := range a.Cols.at {
			scalar, rowOfB := a.Data[int(row)+int(col)], b[p*n:][:n]
			if scalar == 0 {
				continue
			}
			for j, v := range rowOfB {
				out[j] += scalar * v
			}
		}
	}
}
