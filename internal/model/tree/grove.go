// Package tree is boosted trees and random forests, grown from histograms. It
// knows nothing of sites: Rows makes the histograms of one holder's rows, and
// Grow needs only their sum. Every sum is of integers, so however the rows are
// divided among holders, the trees are the same.
package tree

import (
	"cmp"
	"errors"
	"fmt"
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

// side is 0 if a node sends a value left, and 1 if right.
func (g *Grove) side(node int32, value float32) int32 {
	switch set := g.Set[node]; {
	case value != value:
		return g.Missing[node]
	case set != none:
		slot := int32(value)
		return 1 - int32(g.Sets[set+slot/64]>>(slot%64)&1)
	case value < g.Threshold[node]:
		return 0
	}
	return 1
}

// Add adds the leaves that some rows reach to their outputs, tree by tree.
func Add(outputs []float64, groves []*Grove, shape *Shape, columns Columns, rows []int32) {
	const block = 256
	values, loaded := make([][]float32, len(shape.Slots)), make([]bool, len(shape.Slots))
	for rows := range slices.Chunk(rows, block) {
		clear(loaded)
		for _, g := range groves {
			for t, root := range g.Roots {
				for i := range rows {
					node := root
					for f := g.Feature[node]; f != none; f = g.Feature[node] {
						if !loaded[f] {
							values[f], loaded[f] = slices.Grow(values[f][:0], block)[:block], true
							columns.Raw(values[f], int(f), rows)
						}
						node = g.Next[node] + g.side(node, values[f][i])
					}
					out := outputs[i*shape.Outputs+int(g.Outputs[t]):]
					for k, v := range g.Values[g.Next[node]:][:shape.LeafWidth] {
						out[k] += float64(v)
					}
				}
			}
		}
		outputs = outputs[len(rows)*shape.Outputs:]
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
