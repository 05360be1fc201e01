// Package tree is boosted trees and random forests, grown from histograms. It
// knows nothing of sites: Rows makes the histograms of one holder's rows, and
// Grow needs only their sum. Every sum is of integers, so however the rows are
// divided among holders, the trees are the same.
package tree

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/consort-fl/consort/internal/tensor"
)

// Columns gives a table's raw columns: numbers or the slots of categories, and NaN where missing.
type Columns interface {
	Raw(dst []float32, column int, rows []int32)
}

// Grove is some trees, as arrays over all their nodes. It never changes once grown.
type Grove struct {
	Roots   []int32 `json:"roots"`   // per tree
	Outputs []int32 `json:"outputs"` // per tree: the first of a row's outputs that its leaves add to

	Feature   []int32   `json:"feature"`   // -1 in a leaf
	Next      []int32   `json:"next"`      // the left child, with the right one after it; in a leaf, its place in Values
	Threshold []float32 `json:"threshold"` // a number below it goes left
	Set       []int32   `json:"set"`       // -1, or the place in Sets of the bitmap of the slots that go left
	Missing   []int32   `json:"missing"`   // where a missing value goes: 0 left, 1 right
	Gain      []float32 `json:"gain"`

	Sets   []int64   `json:"sets"`
	Values []float32 `json:"values"` // Shape.LeafWidth per leaf
}

const none = -1

// Shape is what a model's trees have in common.
type Shape struct {
	Slots     []int `json:"slots"`   // per column: how many values a category can take, or 0 for a number
	Outputs   int   `json:"outputs"` // per row
	LeafWidth int   `json:"leaf_width"`
}

func (g *Grove) addNode() int32 {
	g.Feature, g.Next, g.Set, g.Missing = append(g.Feature, none), append(g.Next, 0), append(g.Set, none), append(g.Missing, 0)
	g.Threshold, g.Gain = append(g.Threshold, 0), append(g.Gain, 0)
	return int32(len(g.Feature) - 1)
}

func setWords(slots int) int { return (slots + 63) / 64 }

// Side is 0 if a node sends a value left, and 1 if right.
func (g *Grove) Side(node int32, value float32) (side int32) {
	if value != value {
		return g.Missing[node]
	}
	if set, slot := g.Set[node], int32(value); set != none {
		return 1 - int32(g.Sets[set+slot/64]>>(slot%64)&1)
	}
	if value >= g.Threshold[node] {
		side = 1
	}
	return side
}

const walkRows = 1024

// walker takes a block of rows through trees. It reads a column when a node first needs it.
type walker struct {
	columns Columns
	rows    []int32
	values  [][]float32
	at      [walkRows]int32
	moving  [walkRows]int32
}

// walk leaves each row's leaf in at. All rows take a step before any takes the next, so that their waits for memory overlap.
func (w *walker) walk(g *Grove, root int32) {
	moving := w.moving[:len(w.rows)]
	for i := range moving {
		w.at[i], moving[i] = root, int32(i)
	}
	for len(moving) > 0 {
		still := moving[:0]
		for _, i := range moving {
			node := w.at[i]
			column := g.Feature[node]
			if column == none {
				continue
			}
			if len(w.values[column]) == 0 {
				w.values[column] = slices.Grow(w.values[column], len(w.rows))[:len(w.rows)]
				w.columns.Raw(w.values[column], int(column), w.rows)
			}
			w.at[i], still = g.Next[node]+g.Side(node, w.values[column][i]), append(still, i)
		}
		moving = still
	}
}

// walkers yields a walker for each block of some rows in turn.
func walkers(columns Columns, width int, rows []int32) iter.Seq[*walker] {
	return func(yield func(*walker) bool) {
		w := &walker{columns: columns, values: make([][]float32, width)}
		for w.rows = range slices.Chunk(rows, walkRows) {
			for column := range w.values {
				w.values[column] = w.values[column][:0]
			}
			if !yield(w) {
				return
			}
		}
	}
}

// Add adds the leaves that some rows reach to their outputs, tree by tree.
func Add(outputs []float64, groves []*Grove, shape *Shape, columns Columns, rows []int32) {
	for w := range walkers(columns, len(shape.Slots), rows) {
		for _, g := range groves {
			for t, root := range g.Roots {
				w.walk(g, root)
				for i, leaf := range w.at[:len(w.rows)] {
					out := outputs[i*shape.Outputs+int(g.Outputs[t]):]
					for k, v := range g.Values[g.Next[leaf]:][:shape.LeafWidth] {
						out[k] += float64(v)
					}
				}
			}
		}
		outputs = outputs[len(w.rows)*shape.Outputs:]
	}
}

// Merge joins groves into one, in order.
func Merge(groves []*Grove) *Grove {
	all := &Grove{}
	for _, g := range groves {
		nodes, sets, values := int32(len(all.Feature)), int32(len(all.Sets)), int32(len(all.Values))
		for _, root := range g.Roots {
			all.Roots = append(all.Roots, nodes+root)
		}
		for i, next := range g.Next {
			set := g.Set[i]
			if g.Feature[i] == none {
				next += values - nodes
			} else if set != none {
				set += sets
			}
			all.Next, all.Set = append(all.Next, nodes+next), append(all.Set, set)
		}
		all.Outputs, all.Feature, all.Missing = append(all.Outputs, g.Outputs...), append(all.Feature, g.Feature...), append(all.Missing, g.Missing...)
		all.Threshold, all.Gain = append(all.Threshold, g.Threshold...), append(all.Gain, g.Gain...)
		all.Sets, all.Values = append(all.Sets, g.Sets...), append(all.Values, g.Values...)
	}
	return all
}

// Check reports whether a grove that came from elsewhere can be walked.
func (g *Grove) Check(shape *Shape) error {
	nodes := len(g.Feature)
	if len(g.Roots) == 0 || len(g.Outputs) != len(g.Roots) || slices.ContainsFunc([]int{len(g.Next), len(g.Threshold), len(g.Set), len(g.Missing), len(g.Gain)},
		func(n int) bool { return n != nodes }) {
		return errors.New("the arrays of its trees differ in length")
	}
	within := func(start int32, count, length int) bool { return start >= 0 && int(start)+count <= length }
	for t, root := range g.Roots {
		if !within(root, 1, nodes) || !within(g.Outputs[t], shape.LeafWidth, shape.Outputs) {
			return fmt.Errorf("tree %d is malformed", t)
		}
	}
	for i, f := range g.Feature {
		sound := within(g.Next[i], shape.LeafWidth, len(g.Values))
		if f != none { // children come after their parent, so every walk ends
			sound = within(f, 1, len(shape.Slots)) && int(g.Next[i]) > i && within(g.Next[i], 2, nodes) && within(g.Missing[i], 1, 2) &&
				(shape.Slots[f] == 0 && g.Set[i] == none || shape.Slots[f] > 0 && within(g.Set[i], setWords(shape.Slots[f]), len(g.Sets)))
		}
		if !sound {
			return fmt.Errorf("node %d is malformed", i)
		}
	}
	return nil
}

// Tensors names the grove's arrays.
func (g *Grove) Tensors() []tensor.Tensor {
	return []tensor.Tensor{
		tensor.Of("trees.roots", g.Roots), tensor.Of("trees.outputs", g.Outputs),
		tensor.Of("nodes.feature", g.Feature), tensor.Of("nodes.next", g.Next), tensor.Of("nodes.threshold", g.Threshold),
		tensor.Of("nodes.set", g.Set), tensor.Of("nodes.missing", g.Missing), tensor.Of("nodes.gain", g.Gain),
		tensor.Of("sets", g.Sets), tensor.Of("leaves", g.Values),
	}
}

// FromFile is the reverse of Tensors.
func FromFile(file tensor.File) (*Grove, error) {
	g := &Grove{}
	return g, cmp.Or(
		tensor.Read(file, "trees.roots", &g.Roots), tensor.Read(file, "trees.outputs", &g.Outputs),
		tensor.Read(file, "nodes.feature", &g.Feature), tensor.Read(file, "nodes.next", &g.Next), tensor.Read(file, "nodes.threshold", &g.Threshold),
		tensor.Read(file, "nodes.set", &g.Set), tensor.Read(file, "nodes.missing", &g.Missing), tensor.Read(file, "nodes.gain", &g.Gain),
		tensor.Read(file, "sets", &g.Sets), tensor.Read(file, "leaves", &g.Values),
	)
}
