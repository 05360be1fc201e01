package sparse

import (
	"math"
	"math/rand/v2"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/tensor"
)

// An entry is a key, a stamp, and a cell for each output. The first two are bits, not numbers.
const (
	keyWord = iota
	stampWord
	firstCell
)

// Table is one partition: the weights and optimizer state of the keys that it has met.
// Each has its own clock and its own copy of the bias, so no two depend on each other.
type Table struct {
	Clock
	stepper
	outputs, cell, entry int // the last two in words

	biases   []float32
	entries  []float32 // open addressing; a stamp of 0 marks a free place
	places   uint64
	count    int
	rehashes int
	salt     uint32 // so that no worker can choose keys that collide
}

// NewTable returns a table whose weights are all 0.
func NewTable(rule *Rule) *Table {
	t := &Table{stepper: rule.stepper(), outputs: rule.Outputs, salt: rand.Uint32() | 1}
	t.cell = t.cellWords()
	t.entry, t.biases = firstCell+t.outputs*t.cell, words(t.outputs*t.cell)
	t.reserve(1)
	return t
}

func (t *Table) home(key uint32) uint32 { return uint32(uint64(key*t.salt) * t.places >> 32) }

// put adds an entry whose key the table does not have.
func (t *Table) put(entry []float32) {
	at := int(t.home(math.Float32bits(entry[keyWord]))) * t.entry
	for stampOf(t.entries[at:]) != 0 {
		if at += t.entry; at == len(t.entries) {
			at = 0
		}
	}
	copy(t.entries[at:], entry)
}

func stampOf(entry []float32) uint32 { return math.Float32bits(entry[stampWord]) }

func (t *Table) eachEntry(visit func(entry []float32)) { eachEntry(t.entries, t.entry, visit) }

func eachEntry(entries []float32, words int, visit func(entry []float32)) {
	for ; len(entries) >= words; entries = entries[words:] {
		if stampOf(entries) != 0 {
			visit(entries[:words])
		}
	}
}

// reserve makes room for more keys.
func (t *Table) reserve(more int) {
	const mostFull = 0.6
	needed := uint64(float64(t.count+more)/mostFull) + 1
	if needed <= t.places {
		return
	}
	before := t.entries
	t.rehashes++
	t.places = min(max(needed, 2*t.places), 1<<32)
	t.entries = words(int(t.places) * t.entry)
	preferHugePages(t.entries)
	eachEntry(before, t.entry, t.put)
}

// Misses of the cache are nearly all that a large table costs. Its loops take places in groups, and fetch some groups ahead.
const group, ahead = 16, 32

func (t *Table) prefetch(places []uint32, at int) {
	from := at + ahead
	if at == 0 {
		from = 0
	}
	kernel.Prefetch(t.entries, places[min(from, len(places)):min(at+ahead+group, len(places))], t.entry)
}

// Bias writes the bias.
func (t *Table) Bias(dst []float32) {
	for k := range t.outputs {
		dst[k] = t.bias(t.biases[k*t.cell:])
	}
}

// Rehashes counts how often the entries have moved, which voids all places.
func (t *Table) Rehashes() int { return t.rehashes }

// Locate writes the place of each key's entry, which it adds if there is none.
func (t *Table) Locate(places, keys []uint32) {
	t.reserve(len(keys))
	t.search(places, keys, true)
}

// search finds each key's place or, if it has none and may not take one, a free place.
func (t *Table) search(places, keys []uint32, add bool) {
	places = places[:len(keys)]
	for i, key := range keys {
		places[i] = t.home(key)
	}
	entries, size, now, added := tensor.Cast[uint32](t.entries), t.entry, t.stamp(), 0
	for i, key := range keys {
		if i%group == 0 {
			t.prefetch(places, i)
		}
		place := uint64(places[i])
		entry := (*[firstCell]uint32)(entries[int(place)*size:])
		for min(entry[keyWord]^key, entry[stampWord]) != 0 {
			if place++; place == t.places {
				place = 0
			}
			entry = (*[firstCell]uint32)(entries[int(place)*size:])
		}
		if places[i] = uint32(place); add {
			isNew := uint32((uint64(entry[stampWord]) - 1) >> 63) // not a branch, which would often be guessed wrong
			entry[keyWord], entry[stampWord], added = key, entry[stampWord]|now&-isNew, added+int(isNew)
		}
	}
	if add {
		t.count += added
	}
}

// Read writes the weights at some places.
func (t *Table) Read(dst []float32, places []uint32) {
	entries, size, outputs := t.entries, t.entry, t.outputs
	if outputs == 1 && t.isStored() {
		for i, place := range places {
			dst[i] = entries[int(place)*size+firstCell]
		}
		return
	}
	for i, place := range places {
		entry := entries[int(place)*size:]
		for k := range outputs {
			dst[i*outputs+k] = t.weight(&t.stepper, entry[firstCell+k*t.cell:], stampOf(entry))
		}
	}
}

// Pull writes the weights of some keys, and changes nothing.
func (t *Table) Pull(dst []float32, keys []uint32) {
	places := make([]uint32, len(keys))
	t.search(places, keys, false)
	t.Read(dst, places) // a free place holds zeros
}

// Push takes one step along scale times a gradient. It steps the bias, and the entries at its places.
func (t *Table) Push(places []uint32, gradient Vector, scale float32, rate float64) {
	kernel.WithoutDenormals(func() {
		if !t.hasRoomFor(rate) {
			t.settle()
		}
		t.prepare(t.Steps, rate)
		for k, slope := range gradient.Bias {
			cell := cellAt(t.biases, k*t.cell)
			t.step([]move{{cell, t.bias(cell[:]), scale * slope}})
		}
		t.stepEntries(places, gradient.Values, scale)
	})
	t.tick(rate)
	t.reach(t.Steps)
}

// cellAt needs the spare capacity that words gives.
func cellAt(cells []float32, at int) *[mostCellWords]float32 {
	return (*[mostCellWords]float32)(cells[at : at+mostCellWords])
}

func words(count int) []float32 { return make([]float32, count, count+mostCellWords) }

func (t *Table) stepEntries(places []uint32, gradient []float32, scale float32) {
	now, isStored := math.Float32frombits(t.stamp()), t.isStored()
	entries, size, outputs := t.entries, t.entry, t.outputs
	var room [group]move
	for from := 0; from < len(places); from += group {
		t.prefetch(places, from)
		some := places[from:min(from+group, len(places))]
		moves := room[:len(some)]
		for k := range outputs {
			gradient, offset := gradient[from*outputs+k:], firstCell+k*t.cell
			for i, place := range some {
				cell := cellAt(entries, int(place)*size+offset)
				moves[i] = move{cell, cell[0], scale * gradient[i*outputs]}
			}
			for i := 0; !isStored && i < len(some); i++ {
				moves[i].w = t.weight(&t.stepper, moves[i].cell[:], stampOf(entries[int(some[i])*size:]))
			}
			t.step(moves)
		}
		for _, place := range some {
			entries[int(place)*size+stampWord] = now
		}
	}
}

// settle applies all penalties that are due, and starts the clock anew.
func (t *Table) settle() {
	if t.isLazy() || t.Steps-t.Since >= mostStamped {
		t.eachEntry(func(entry []float32) {
			for at := firstCell; at < t.entry && t.isLazy(); at += t.cell {
				entry[at] = t.weight(&t.stepper, entry[at:], stampOf(entry))
			}
			entry[stampWord] = math.Float32frombits(1)
		})
		t.Since = t.Steps
	}
	t.Spans = nil
}
