package tree

import (
	"errors"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/seed"
	"github.com/consort-fl/consort/internal/tensor"
)

// Rows is one holder's training rows, and where each stands in the trees that are growing.
// All of it can be rebuilt from the table and the model.
type Rows struct {
	spec            *Spec
	holder          string
	threads         int
	byRow, byColumn []uint8 // bins
	stride          int     // of byRow
	labels          []float64
	// Margins are boosting's outputs so far, row after row.
	Margins []float64

	pairs   []pair    // by output and then row
	entries [][]entry // by tree, and in each grouped by node
	spans   []span    // by node
	scratch []scratch // by worker
	answer  []int64
}

// pair is a row's gradient and hessian, scaled so that their whole parts can be summed.
type pair [2]float32

// entry is one row in one tree: its number, class and weight, in one word that moves at once.
type entry uint64

func newEntry(row int, class, weight uint16) entry {
	return entry(row) | entry(class)<<32 | entry(weight)<<48
}

func (e entry) row() int      { return int(uint32(e)) }
func (e entry) class() int    { return int(uint16(e >> 32)) }
func (e entry) weight() int64 { return int64(e >> 48) }

// span is a node's entries.
type span struct {
	entries []entry
	pairs   []pair

	left          *binSet // nil until it is split
	column, child int32   // the first of its two
}

// NewRows bins a holder's rows. labels holds each one's class or value.
func NewRows(spec *Spec, holder string, columns Columns, rows []int32, labels []float64, threads int) *Rows {
	r := &Rows{spec: spec, holder: holder, threads: max(1, threads), stride: spec.Bins.stride(), labels: labels}
	r.byRow, r.byColumn = spec.Bins.apply(columns, rows, r.threads)
	r.scratch = make([]scratch, r.threads)
	return r
}

// Restart sets the margins to the base scores.
func (r *Rows) Restart() { r.Margins = slices.Repeat(r.spec.Base, len(r.labels)) }

const chunkRows = 2048

// Begin puts the rows into the roots of a new batch. It returns their loss before
// it, or for a forest's regression their squared error about the base, over all its trees.
func (r *Rows) Begin(batch Batch) (loss float64) {
	n, isBoost := len(r.labels), r.spec.Model.Type == job.Boost
	if !r.spec.countsClasses() {
		r.pairs = tensor.Sized(r.pairs, n*len(r.spec.Base))
		losses := make([]float64, (n+chunkRows-1)/chunkRows)
		parallel.Chunks(r.threads, n, chunkRows, func(from, to int) { losses[from/chunkRows] = r.differentiate(from, to) })
		for _, part := range losses {
			loss += part
		}
	}
	r.entries = append(r.entries, make([][]entry, max(0, batch.Trees-len(r.entries)))...)
	r.spans = tensor.Sized(r.spans, batch.Trees)
	parallel.For(r.threads, batch.Trees, func(_, t int) {
		r.entries[t] = r.sample(r.entries[t][:0], batch.First+t)
		r.spans[t] = span{entries: r.entries[t], pairs: r.pairs}
		if isBoost {
			r.spans[t].pairs = r.pairs[t*n:]
		}
	})
	if isBoost || r.spec.countsClasses() {
		return loss
	}
	loss = 0
	for _, root := range r.spans {
		for _, e := range root.entries {
			miss := r.labels[e.row()] - r.spec.Base[0]
			loss += float64(e.weight()) * miss * miss
		}
	}
	return loss
}

// poisson gives the number that 16 random bits stand for, in a Poisson distribution of mean 1.
var poisson = sync.OnceValue(func() (table *[1 << 16]uint8) {
	table = new([1 << 16]uint8)
	k, chance, below := uint8(0), 1/math.E, 1/math.E
	for i := range table {
		for (float64(i)+0.5)/float64(len(table)) > below {
			k++
			chance /= float64(k)
			below += chance
		}
		table[i] = k
	}
	return table
})

// sample appends the rows of one tree. The draw is fixed by the seed, the tree and the holder.
func (r *Rows) sample(entries []entry, tree int) []entry {
	m, n, hasClasses := &r.spec.Model, len(r.labels), r.spec.countsClasses()
	share := 1.0
	if m.Bootstrap {
		share = 1 - 1/math.E
	} else if m.Type == job.Boost {
		share = m.RowSample
	}
	if share == 1 && !hasClasses {
		entries = slices.Grow(entries, n)[:n]
		for row := range entries {
			entries[row] = newEntry(row, 0, 1)
		}
		return entries
	}
	entries = slices.Grow(entries, min(n, int((share+0.01)*float64(n))))
	random, table := seed.Stream(r.spec.Seed, tree, r.holder, "rows"), poisson()
	var drawn [256]entry
	for from := 0; from < n; from += len(drawn) {
		count := 0
		for i, label := range r.labels[from:min(n, from+len(drawn))] {
			class, weight := uint16(0), uint16(1)
			if m.Bootstrap {
				weight = uint16(table[uint16(random.Uint64())])
			} else if share < 1 && random.Float64() >= share {
				weight = 0
			}
			if hasClasses {
				class = uint16(label)
			}
			drawn[uint8(count)] = newEntry(from+i, class, weight)
			count += int(min(1, weight))
		}
		entries = append(entries, drawn[:count]...)
	}
	return entries
}

// ErrMalformed means that a request does not fit the trees that are growing.
var ErrMalformed = errors.New("the request names a node or a column that does not exist")

func (r *Rows) check(nodes, columns []int32) error {
	outside := func(limit int) func(int32) bool { return func(i int32) bool { return i < 0 || int(i) >= limit } }
	if len(nodes) == 0 || len(columns)%len(nodes) != 0 ||
		slices.ContainsFunc(nodes, outside(len(r.spans))) || slices.ContainsFunc(columns, outside(len(r.spec.Bins.Columns))) {
		return ErrMalformed
	}
	return nil
}

// spareEntries are shared by all the holders in a process.
var spareEntries = sync.Pool{New: func() any { return new([]entry) }}

// Split moves rows down to the children of a level's nodes.
func (r *Rows) Split(level *Level) error {
	if err := r.check(level.Nodes, level.Columns); err != nil || len(level.Left) != len(binSet{})*len(level.Nodes) {
		return ErrMalformed
	}
	if len(slices.Compact(slices.Sorted(slices.Values(level.Nodes)))) < len(level.Nodes) {
		return ErrMalformed
	}
	first := len(r.spans)
	r.spans = append(r.spans, make([]span, 2*len(level.Nodes))...)
	parallel.For(r.threads, len(level.Nodes), func(_, i int) {
		parent, spare := &r.spans[level.Nodes[i]], spareEntries.Get().(*[]entry)
		defer spareEntries.Put(spare)
		parent.column, parent.left, parent.child = level.Columns[i], (*binSet)(level.Left[len(binSet{})*i:]), int32(first+2*i)
		*spare = tensor.Sized(*spare, len(parent.entries))
		left := partition(parent.entries, *spare, r.column(parent.column), parent.left)
		r.spans[first+2*i], r.spans[first+2*i+1] = span{entries: parent.entries[:left], pairs: parent.pairs}, span{entries: parent.entries[left:], pairs: parent.pairs}
	})
	return nil
}

func (r *Rows) column(c int32) []uint8 { return r.byColumn[int(c)*len(r.labels):] }

// partition puts the entries that go left first, and returns their number. Both
// sides stay in row order, for the cache. It looks a block's bins up before it
// moves any, so that their cache misses overlap, and it never branches on them.
func partition(entries, spare []entry, column []uint8, set *binSet) (left int) {
	var sides [256]uint8
	goesLeft := set.table()
	for from := 0; from < len(entries); from += len(sides) {
		block := entries[from:min(from+len(sides), len(entries))]
		lookUp(&sides, block, column, &goesLeft)
		left += kernel.Deal(asWords(entries[left:]), asWords(spare[from-left:]), asWords(block), sides[:])
	}
	copy(entries[left:], spare)
	return left
}

func asWords(entries []entry) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.SliceData(entries)), len(entries))
}

// lookUp is not inlined, so that its loop has the registers to itself.
//
//go:noinline
func lookUp(sides *[256]uint8, block []entry, column []uint8, goesLeft *[maxBins]uint8) {
	into, _ := sides[:len(block)], goesLeft[0]
	for i, e := range block {
		into[i] = goesLeft[column[e.row()]]
	}
}
