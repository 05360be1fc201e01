package kernel

import "unsafe"

// strip describes a few rows of c = from + a·b to the assembly, which knows its fields by their offsets.
type strip struct {
	c, from, a, b      *float32
	rows               *int32 // their offsets in a
	steps              *step
	count              int // of steps
	stride, fromStride int // in bytes; the first is of c
}

// step is one term of the inner dimension: the offsets of a column of a and a row of b.
type step struct{ a, b int32 }

// stripFuncs are the kernels for strips of one height.
type stripFuncs struct {
	// sift sets the strip's steps to those of all at which any of its rows is not zero.
	sift  func(strip, all *byte, count int)
	tiles []tileFuncs // by vectors-1
}

// tileFuncs compute a strip from one column to another, both in bytes, a tile
// at a time. In partial, mask selects the lanes of the tile's last vector.
type tileFuncs struct {
	whole, partial func(strip *byte, column, end int, mask *int32)
}

// Tuned on the Fashion-MNIST networks. None of them changes a result.
const (
	// A block of b stays in the cache while every row of a passes over it.
	blockFloats        = 6 << 10
	blockWidth         = 256
	minDepth, maxDepth = 64, 256

	// Images and rectified activations are half zeros, in clumps. From this many
	// vectors a row, finding the steps that a strip can skip costs less than it
	// saves; and a shorter strip can skip more of them.
	siftVectors = 12
	siftRows    = 4

	maxRows    = 6
	maxColumns = 1 << 22 // so that a block's offsets fit a step
)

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

	var all, kept [maxDepth]step
	var room [maxRows][3]span
	s := strip{a: &a.Data[0], stride: 4 * n}
	for j, width := 0, 0; j < n; j += width {
		width = min(blockWidth, n-j)
		sifting, tallest := width >= siftVectors*active.lanes, len(active.strips)
		if s.steps = hidden[step](&all[0]); sifting {
			s.steps, tallest = hidden[step](&kept[0]), siftRows
		}
		var spans [maxRows][]span
		source, sourceStride := from, fromStride
		for p, depth := 0, 0; p < k; p += depth {
			depth = nextStrip(k-p, min(maxDepth, max(minDepth, blockFloats/width)))
			for q, col := range a.Cols.at[p : p+depth] {
				all[q] = step{col, int32(q * n)}
			}
			s.b, s.count, s.fromStride = &b[p*n+j], depth, 4*sourceStride
			for i, rows := 0, 0; i < m; i += rows {
				rows = nextStrip(m-i, tallest)
				s.c, s.from, s.rows = &c[i*n+j], &source[i*sourceStride+j], &a.Rows.at[i]
				if sifting {
					active.strips[rows-1].sift(hidden[byte](&s), hidden[byte](&all), depth)
				}
				if spans[rows-1] == nil {
					spans[rows-1] = active.strips[rows-1].cover(room[rows-1][:0], width)
				}
				for _, span := range spans[rows-1] {
					span.tile(hidden[byte](&s), span.column, span.end, span.mask)
				}
			}
			source, sourceStride = c, n
		}
	}
}

// span is a run of tiles of one shape.
type span struct {
	tile        func(strip *byte, column, end int, mask *int32)
	column, end int
	mask        *int32
}

// cover appends up to three spans that cover width columns with tiles of nearly
// one size, since a last tile of one vector would wait on its own sums.
func (f *stripFuncs) cover(spans []span, width int) []span {
	lanes := active.lanes
	vectors := (width + lanes - 1) / lanes
	tiles := (vectors + len(f.tiles) - 1) / len(f.tiles)
	narrow, wider, column := vectors/tiles, vectors%tiles, 0
	add := func(size, count int, partial bool) {
		if count == 0 {
			return
		}
		next := span{f.tiles[size-1].whole, column, column + 4*lanes*size*count, firstLanes(lanes)}
		if partial {
			next.tile, next.mask = f.tiles[size-1].partial, firstLanes(width%lanes)
		}
		spans, column = append(spans, next), next.end
	}
	partials := min(1, width%lanes)
	add(narrow+1, wider, false)
	add(narrow, tiles-wider-partials, false)
	add(narrow, partials, true)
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
