package sparse

import (
	"errors"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/tensor"
)

// State is a table without its free places. The zero value is a fresh one.
type State struct {
	Clock   Clock     `json:"clock"`
	Biases  []float32 `json:"biases"`
	Entries []uint32  `json:"entries"` // in no order
}

func (s *State) entries() []float32 { return tensor.Cast[float32](s.Entries) }

// State returns a copy of all that the table holds.
func (t *Table) State() *State {
	// Every place is copied, and a free one is then written over, since a branch would be guessed wrong half the time.
	entries, end := make([]uint32, (t.count+1)*t.entry), 0
	for entry := range slices.Chunk(tensor.Cast[uint32](t.entries), t.entry) {
		copy(entries[end:], entry)
		end += t.entry * int(min(1, entry[stampWord]))
	}
	s := &State{Clock: t.Clock, Biases: slices.Clone(t.biases), Entries: entries[:end]}
	s.Clock.Spans = slices.Clone(t.Spans)
	return s
}

// ErrDiverged means that training has made a weight infinite or NaN.
var ErrDiverged = errors.New("the weights are no longer finite")

// Check reports whether a state that came from elsewhere can be used under a rule.
func (s *State) Check(rule *Rule) error {
	cells := rule.Outputs * rule.method().cellWords()
	if len(s.Biases) != 0 && len(s.Biases) != cells || len(s.Entries)%(firstCell+cells) != 0 || len(s.Clock.Spans) > mostSpans {
		return errors.New("a partition does not fit the job's optimizer")
	}
	const exponent = 0x7f800000
	finite := kernel.Finite(s.Biases)
	for entry := range slices.Chunk(s.Entries, firstCell+cells) {
		for _, word := range entry[firstCell:] {
			finite = finite && word&exponent != exponent
		}
	}
	if !finite {
		return ErrDiverged
	}
	return nil
}

// Table is the reverse of Table.State. The state must have been checked.
func (s *State) Table(rule *Rule) *Table {
	t := NewTable(rule)
	t.Clock = s.Clock
	t.Spans = slices.Clone(t.Spans)
	t.reach(t.Steps)
	copy(t.biases, s.Biases)
	t.reserve(len(s.Entries) / t.entry)
	eachEntry(s.entries(), t.entry, t.put)
	t.count = len(s.Entries) / t.entry
	return t
}

// States returns partitions that start from some weights.
func (w *Weights) States(rule *Rule, partitions int) []*State {
	t, states := NewTable(rule), make([]*State, partitions)
	entry := make([]float32, t.entry)
	for k, bias := range w.Bias {
		t.begin(t.biases[k*t.cell:], bias)
	}
	for p := range states {
		states[p] = &State{Biases: t.biases}
	}
	for i, index := range w.Indices {
		entry[keyWord], entry[stampWord] = math.Float32frombits(Key(index)), math.Float32frombits(t.stamp())
		for k, value := range w.Values[i*t.outputs:][:t.outputs] {
			t.begin(entry[firstCell+k*t.cell:], value)
		}
		s := states[PartitionOf(Key(index), partitions)]
		s.Entries = append(s.Entries, tensor.Cast[uint32](entry)...)
	}
	return states
}

// Gather collects a model from its partitions, with all penalties applied. The bias is the first one's.
type Gather struct {
	Rule *Rule

	bias, values []float32
	items        []uint64 // each an index, and its position in values
}

// Add takes the next partition, which must have been checked.
func (g *Gather) Add(s *State) {
	t := (&State{Clock: s.Clock, Biases: s.Biases}).Table(g.Rule)
	if g.bias == nil {
		g.bias = make([]float32, t.outputs)
		t.Bias(g.bias)
	}
	count := len(s.Entries) / t.entry
	g.items, g.values = slices.Grow(g.items, count), slices.Grow(g.values, count*t.outputs)
	eachEntry(s.entries(), t.entry, func(entry []float32) {
		start, kept := len(g.values), false
		for at := firstCell; at < t.entry; at += t.cell {
			w := t.weight(&t.stepper, entry[at:], stampOf(entry)) + 0 // never -0
			g.values, kept = append(g.values, w), kept || w != 0
		}
		if kept {
			g.items = append(g.items, uint64(Index(math.Float32bits(entry[keyWord])))<<32|uint64(len(g.items)))
		} else {
			g.values = g.values[:start]
		}
	})
}

// Weights returns the model. It ends the gathering.
func (g *Gather) Weights() *Weights {
	outputs := g.Rule.Outputs
	w := &Weights{Bias: g.bias, Indices: make([]uint32, len(g.items)), Values: make([]float32, len(g.values))}
	for i, item := range sortByUpperHalf(g.items, make([]uint64, len(g.items))) {
		w.Indices[i] = uint32(item >> 32)
		for k := range outputs {
			w.Values[i*outputs+k] = g.values[int(uint32(item))*outputs+k]
		}
	}
	return w
}
