package kernel

// tileFunc computes some rows of c = from + a·b, over width bytes of columns.
// rows points at the rows' offsets in a, and lastCol at the last of its k
// column offsets. c and b are stride bytes a row, from is fromStride. The bytes
// of b that lie ahead of those being read are prefetched. mask selects the
// lanes of each block's last vector.
type tileFunc func(c, from, a, b *float32, rows, lastCol *int32, k, stride, fromStride, width, ahead int, mask *int32)

// tileFuncs are the kernels of one tile shape, for a whole and a partial last vector.
type tileFuncs struct{ whole, partial tileFunc }

// A block of b stays in the first-level cache while every row of a passes over it.
var (
	blockFloats = 6 << 10
	blockWidth  = 256
)

// MatMul sets c = bias + a·b, where c and b are row-major with len(bias) columns:
//
//	c[i*n+j] = bias[j] + Σ a(i, p) * b[p*n+j]
func MatMul(c []float32, a View, b, bias []float32) { product(c, bias, 0, a, b, len(bias)) }

// MatMulAdd sets c += a·b, where c and b are row-major with n columns:
//
//	c[i*n+j] += Σ a(i, p) * b[p*n+j]
func MatMulAdd(c []float32, a View, b []float32, n int) { product(c, c, n, a, b, n) }

func product(c, from []float32, fromStride int, a View, b []float32, n int) {
	m, k := a.Rows.Len(), a.Cols.Len()
	if active.tiles == nil || m == 0 || k == 0 || n == 0 {
		productTwin(c, from, fromStride, a, b, n)
		return
	}
	_, _, _ = c[m*n-1], b[k*n-1], a.Data[int(a.Rows.at[m-1])+int(a.Cols.at[k-1])]

	lanes, tallest, widest := active.lanes, len(active.tiles), len(active.tiles[0])
	for j := 0; j < n; j += blockWidth {
		width := min(blockWidth, n-j)
		rest := width % (widest * lanes) // columns after the last whole tile
		restVectors, restLanes := (rest+lanes-1)/lanes, (rest+lanes-1)%lanes+1
		source, sourceStride := from, fromStride
		for p, depth := 0, 0; p < k; p += depth {
			depth = nextStrip(k-p, blockFloats/width)
			lastCol, ahead := &a.Cols.at[p+depth-1], 4*depth*n
			for i, rows := 0, 0; i < m; i += rows {
				rows = nextStrip(m-i, tallest)
				run := func(tile tileFunc, j, width int, mask *int32) {
					tile(&c[i*n+j], &source[i*sourceStride+j], &a.Data[0], &b[p*n+j], &a.Rows.at[i], lastCol,
						depth, 4*n, 4*sourceStride, 4*width, ahead, mask)
				}
				shapes := active.tiles[rows-1]
				if width > rest {
					run(shapes[widest-1].whole, j, width-rest, firstLanes(lanes))
				}
				if rest > 0 {
					tile := shapes[restVectors-1].partial
					if restLanes == lanes {
						tile = shapes[restVectors-1].whole
					}
					run(tile, j+width-rest, rest, firstLanes(restLanes))
				}
				ahead = 0 // the first strip has asked for the next block
			}
			source, sourceStride = c, n
		}
	}
}

func productTwin(c, from []float32, fromStride int, a View, b []float32, n int) {
	for i, row := range a.Rows.at {
		out := c[i*n:][:n]
		copy(out, from[i*fromStride:][:n])
		for p, col := range a.Cols.at {
			scalar := a.Data[int(row)+int(col)]
			for j, v := range b[p*n:][:n] {
				out[j] += scalar * v
			}
		}
	}
}
