package kernel_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/kernel/kerneltest"
)

// arena hands out random slices at odd offsets between NaN guards, so that a
// stray read poisons the result and a stray write shows.
type arena struct {
	random  *rand.Rand
	buffers [][]float32
}

func (a *arena) floats(n int) []float32 {
	before := 17 + a.random.IntN(16)
	buffer := slices.Repeat([]float32{float32(math.NaN())}, before+n+33)
	inner := buffer[before : before+n : before+n]
	for i := range inner {
		inner[i] = a.random.Float32()*2 - 1
	}
	a.buffers = append(a.buffers, buffer)
	return inner
}

func (a *arena) mapped(n int, f func(float32) float32) []float32 {
	x := a.floats(n)
	for i, v := range x {
		x[i] = f(v)
	}
	return x
}

func (a *arena) positive(n int) []float32 {
	return a.mapped(n, func(v float32) float32 { return v * v })
}

// few holds -2 to 2, so that zeros and ties are common.
func (a *arena) few(n int) []float32 {
	return a.mapped(n, func(v float32) float32 { return float32(int(3 * v)) })
}

// sparse is mostly zeros of either sign, so that whole strips have nothing to add.
func (a *arena) sparse(n int) []float32 {
	return a.mapped(n, func(v float32) float32 { return v * float32(int(1.2*v)) })
}

// matchesTwin runs call on the active path and on the portable one, and compares all that either could touch.
func matchesTwin(t *testing.T, name string, tolerance float64, call func(*arena)) {
	t.Helper()
	path := kernel.Active()
	run := func(path string) []float32 {
		if err := kernel.Use(path); err != nil {
			t.Fatal(err)
		}
		a := &arena{random: rand.New(rand.NewPCG(1, uint64(len(name))))}
		call(a)
		return slices.Concat(a.buffers...)
	}
	want, got := run("go"), run(path)
	for i := range want {
		w, g := float64(want[i]), float64(got[i])
		if math.IsNaN(w) != math.IsNaN(g) || math.Abs(w-g) > tolerance*(1+math.Abs(w)) {
			t.Fatalf("%s: position %d is %v, the twin gives %v", name, i, g, w)
		}
	}
}

func rowMajor(data []float32, rows, cols int) kernel.View {
	return kernel.View{Data: data, Rows: kernel.Grid(kernel.Axis{Count: rows, Step: cols}), Cols: kernel.Grid(kernel.Axis{Count: cols, Step: 1})}
}

func TestElementwiseKernelsMatchTheirTwins(t *testing.T) {
	calls := map[string]func(a *arena, n int){
		"Mix":        func(a *arena, n int) { kernel.Mix(a.floats(n), a.floats(n), 0.9, -0.3) },
		"ScaledDiff": func(a *arena, n int) { kernel.ScaledDiff(a.floats(n), a.floats(n), a.floats(n), 7) },
		"Gate":       func(a *arena, n int) { kernel.Gate(a.floats(n), a.floats(n), a.few(n), 0.1) },
		"Adapt": func(a *arena, n int) {
			kernel.Adapt(a.floats(n), a.positive(n), a.floats(n), a.floats(n), 0.9, 0.2, 0.05, 0.01)
		},
		"Adadelta": func(a *arena, n int) {
			kernel.Adadelta(a.floats(n), a.positive(n), a.positive(n), a.floats(n), 0.9, 0.2, 0.5, 0.01)
		},
		"Widen": func(a *arena, n int) {
			bytes := make([]byte, n+3)[3:]
			for i := range bytes {
				bytes[i] = byte(a.random.Uint32())
			}
			kernel.Widen(a.floats(n), bytes, 1.0/255)
		},
		"ZeroUnless": func(a *arena, n int) {
			kept := make([]uint32, n/32+3)[1:] // with bits past the end
			for i := range kept {
				kept[i] = a.random.Uint32()
			}
			kernel.ZeroUnless(a.floats(n), kept)
		},
	}
	kerneltest.EachPath(t, func(t *testing.T) {
		for name, call := range calls {
			for _, n := range []int{0, 1, 7, 8, 9, 15, 16, 17, 31, 33, 64, 203} {
				matchesTwin(t, fmt.Sprint(name, n), 1e-6, func(a *arena) { call(a, n) })
			}
		}
	})
}

func TestProductsMatchTheirTwins(t *testing.T) {
	shapes := [][3]int{{0, 3, 3}, {3, 0, 3}, {3, 3, 0}, {10, 200, 131}, {13, 531, 57}, {7, 10, 1301}, {131, 197, 3}, {107, 17, 9}}
	for m := 1; m <= 7; m++ {
		for i, n := range []int{1, 4, 7, 8, 11, 16, 23, 24, 32, 37, 48, 55, 64, 81, 100, 193} {
			shapes = append(shapes, [3]int{m, n, []int{1, 8, 16, 17, 23, 32, 47}[(m+i)%7]})
		}
	}
	for k := 1; k < 70; k += 3 { // enough rows and columns to be sifted by whole vectors
		shapes = append(shapes, [3]int{16 + k, []int{96, 193}[k%2], k})
	}
	kerneltest.EachPath(t, func(t *testing.T) {
		for _, shape := range shapes {
			m, n, k := shape[0], shape[1], shape[2]
			matchesTwin(t, fmt.Sprint("products ", shape), 1e-4, func(a *arena) {
				kernel.MatMul(a.floats(m*n), rowMajor(a.floats(m*k), m, k), a.floats(k*n), a.floats(n))
				kernel.MatMulAdd(a.floats(m*n), rowMajor(a.floats(m*k), k, m).T(), a.floats(k*n), n)
				kernel.MatMul(a.floats(m*n), rowMajor(a.sparse(m*k), m, k), a.floats(k*n), a.floats(n))
				kernel.MatMulAdd(a.floats(m*n), rowMajor(a.sparse(m*k), k, m).T(), a.floats(k*n), n)
				kernel.MatMulT(a.floats(m*n), a.floats(m*k), a.floats(n*k), m, n, k)
			})
		}
	})
}

func TestProductOverImagePatches(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		square := kernel.Grid(kernel.Axis{Count: 2, Step: 3}, kernel.Axis{Count: 2, Step: 1})
		patches := kernel.View{Data: []float32{1, 2, 3, 4, 5, 6, 7, 8, 9}, Rows: square, Cols: square}
		got := make([]float32, 4)
		kernel.MatMul(got, patches, []float32{1000, 100, 10, 1}, []float32{0.5})
		if want := []float32{1245.5, 2356.5, 4578.5, 5689.5}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAddSparseByHand(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		c := kernel.View{Data: []float32{1, 1, 1, 1}, Rows: kernel.Grid(kernel.Axis{Count: 3, Step: 1}), Cols: kernel.Grid()}
		a := &kernel.Sparse{Room: 2, Counts: []int32{2, 1, 0}, Terms: []kernel.Term{{2, 0}, {10, 1}, {-1, 2}, {9, 9}, {9, 9}, {9, 9}}}
		kernel.AddSparse(c, a, []float32{1, 2, 3, 4}, kernel.Grid(), 2)
		if want := []float32{1 + 2 + 20, 1 + 4 + 30 - 3, 1 - 4, 1}; !slices.Equal(c.Data, want) {
			t.Errorf("got %v, want %v", c.Data, want)
		}
	})
}

func TestAddSparseMatchesItsTwin(t *testing.T) {
	const rows, room, runs, reach = 5, 7, 3, 40
	kerneltest.EachPath(t, func(t *testing.T) {
		for n := range 420 {
			matchesTwin(t, fmt.Sprint("runs of ", n), 1e-4, func(a *arena) {
				sparse := &kernel.Sparse{Room: room}
				for i := range rows * room {
					sparse.Terms = append(sparse.Terms, kernel.Term{Value: a.random.Float32(), At: a.random.Int32N(reach + 1)})
					sparse.Counts = append(sparse.Counts, int32(i+n)%(room+1))
				}
				cols := kernel.Grid(kernel.Axis{Count: runs, Step: n + 1})
				c := kernel.View{Data: a.floats(3*(rows-1) + runs*n + runs - 1), Rows: kernel.Grid(kernel.Axis{Count: rows, Step: 3}), Cols: cols}
				kernel.AddSparse(c, sparse, a.floats(reach+runs*n+runs-1), cols, n)
			})
		}
	})
}

func TestLargestMatchesItsTwin(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		for _, n := range []int{1, 6, 8, 15, 16, 17, 40} {
			for taps := 1; taps <= 4; taps++ {
				matchesTwin(t, fmt.Sprint("largest ", n, taps), 0, func(a *arena) {
					x := kernel.View{
						Data: a.few((8 + taps) * n),
						Rows: kernel.Grid(kernel.Axis{Count: 5, Step: 2 * n}), Cols: kernel.Grid(kernel.Axis{Count: taps, Step: n}),
					}
					where := make([]int32, 5*n+16)
					kernel.Largest(a.floats(5*n), where, x, n)
					seen := a.floats(len(where))
					for i, at := range where {
						seen[i] = float32(at)
					}
				})
			}
		}
	})
}

func TestAddToBinsMatchesItsDefinition(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		const stride, guard = 11, 3
		table := make([]uint8, 60*stride)
		for i := range table {
			table[i] = uint8(253 + random.IntN(6)) // wraps, to reach both ends
		}
		for trial := range 60 {
			words, offsets, columns := 1+trial%2, random.Perm(60)[:trial], []int32{10, 0, 3, 4, 9, 1, 7, 8, 2}[:trial/2%10]
			terms, got := make([]int64, trial*words), make([]int64, 2*guard+len(columns)*kernel.Bins*words)
			want := slices.Clone(got)
			for i := range terms {
				terms[i] = int64(random.Uint64())
			}
			for i := range offsets {
				offsets[i] *= stride
				for c, column := range columns {
					for w := range words {
						want[guard+(c*kernel.Bins+int(table[offsets[i]+int(column)]))*words+w] += terms[i*words+w]
					}
				}
			}
			if kernel.AddToBins(got[guard:len(got)-guard], terms, words, table, offsets, columns); !slices.Equal(got, want) {
				t.Fatalf("%d rows, %d columns, %d words: the sums differ", trial, len(columns), words)
			}
		}
	})
}

func TestShortBuffersPanic(t *testing.T) {
	floats := func(n int) []float32 { return make([]float32, n) }
	kerneltest.EachPath(t, func(t *testing.T) {
		for name, call := range map[string]func(){
			"a":      func() { kernel.MatMulAdd(floats(64), rowMajor(floats(15), 4, 4), floats(64), 16) },
			"b":      func() { kernel.MatMulAdd(floats(64), rowMajor(floats(16), 4, 4), floats(63), 16) },
			"c":      func() { kernel.MatMulT(floats(15), floats(64), floats(64), 4, 4, 16) },
			"x":      func() { kernel.Mix(floats(32), floats(31), 1, 1) },
			"words":  func() { kernel.ZeroUnless(floats(64), make([]uint32, 1)) },
			"word":   func() { kernel.ZeroUnless(floats(33), make([]uint32, 1)) },
			"window": func() { kernel.Largest(floats(8), make([]int32, 8), rowMajor(floats(16), 4, 4), 2) },
			"row":    func() { kernel.AddToBins(make([]int64, 256), []int64{1}, 1, make([]uint8, 8), []int{6}, []int32{2}) },
			"term": func() {
				kernel.AddSparse(rowMajor(floats(4), 1, 1), &kernel.Sparse{Terms: []kernel.Term{{1, 1}}, Counts: []int32{1}, Room: 1}, floats(4), kernel.Grid(), 4)
			},
			"offsets": func() { kernel.Grid(kernel.Axis{Count: 2, Step: 1}, kernel.Axis{Count: 2, Step: 5}) },
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("bad %s: no panic", name)
					}
				}()
				call()
			}()
		}
	})
}

func TestFiniteSeesEveryPosition(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		x := slices.Repeat([]float32{-math.MaxFloat32}, 37)
		if !kernel.Finite(x) {
			t.Error("large numbers are finite")
		}
		for i := range x {
			for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				x[i] = float32(bad)
				if kernel.Finite(x) {
					t.Errorf("missed %v at %d", bad, i)
				}
			}
			x[i] = 0
		}
	})
}

func TestZeroUnlessGivesEachElementItsBit(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		for _, v := range []float32{-1.5, float32(math.NaN()), float32(math.Inf(-1))} {
			for kept := range 75 {
				x, mask := slices.Repeat([]float32{v}, 75), make([]uint32, 3)
				mask[kept/32] = 1 << (kept % 32)
				kernel.ZeroUnless(x, mask)
				for i, got := range x {
					if bits := math.Float32bits(got); i == kept && bits != math.Float32bits(v) || i != kept && bits != 0 {
						t.Fatalf("keeping %v at %d leaves %v at %d", v, kept, got, i)
					}
				}
			}
		}
	})
}

func TestDenormalsAreFlushedOnlyInside(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		shrunk := func() uint32 {
			x := slices.Repeat([]float32{1e-30}, 16)
			kernel.Mix(x, x, 1e-10, 0)
			return math.Float32bits(x[0])
		}
		kernel.WithoutDenormals(func() {
			if flushed := shrunk() == 0; flushed != strings.HasPrefix(kernel.Active(), "avx") {
				t.Errorf("flushed is %v", flushed)
			}
		})
		if shrunk() == 0 {
			t.Error("the setting outlived the call")
		}
	})
}

func BenchmarkProducts(b *testing.B) {
	a := &arena{random: rand.New(rand.NewPCG(1, 1))}
	aligned := func(n int) []float32 { return slices.Clone(a.floats(n)) }
	for _, shape := range [][3]int{{10, 784, 200}, {50, 784, 200}, {10, 200, 200}, {50, 3136, 512}, {196, 800, 64}} {
		batch, in, out := shape[0], shape[1], shape[2]
		x, w, y, bias := rowMajor(aligned(batch*in), batch, in), aligned(in*out), aligned(batch*out), aligned(out)
		scratch := make([]float32, max(batch*in, batch*out))
		run := func(name string, call func()) {
			b.Run(fmt.Sprint(name, shape), func(b *testing.B) {
				for b.Loop() {
					call()
				}
				b.ReportMetric(2e-9*float64(b.N*batch*in*out)/b.Elapsed().Seconds(), "GFLOP/s")
			})
		}
		run("forward", func() { kernel.MatMul(scratch, x, w, bias) })
		run("update", func() { kernel.MatMulAdd(w, x.T(), y, out) })
		run("backward", func() { kernel.MatMulT(scratch, y, w, batch, in, out) })
	}
}

func TestWordsAddAndSubtractWithWrapping(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for length := range 70 {
			x, y := make([]int64, length+2), make([]int64, length+2)
			for i := range y {
				x[i], y[i] = int64(random.Uint64()), int64(random.Uint64())
			}
			before, want := slices.Clone(y), slices.Clone(y)
			for i := range length {
				want[1+i] += x[1+i]
			}
			if kernel.AddWords(y[1:1+length], x[1:]); !slices.Equal(y, want) {
				t.Fatalf("the sums of %d differ", length)
			}
			if kernel.SubtractWords(y[1:1+length], x[1:]); !slices.Equal(y, before) {
				t.Fatalf("the differences of %d differ", length)
			}
		}
	})
}
