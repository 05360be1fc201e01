package tree

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/consort-fl/consort/internal/job"
)

// table is raw columns.
type table [][]float32

func (t table) Raw(dst []float32, column int, rows []int32) {
	for i, row := range rows {
		dst[i] = t[column][row]
	}
}

func (t table) rows() []int32 {
	rows := make([]int32, len(t[0]))
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// cut treats a column as categorical if it is given its rows per slot.
func (t table) cut(limit int, slotRows ...[]int64) *Bins {
	bins, err := Cut(append(slotRows, make([][]int64, len(t)-len(slotRows))...), int64(len(t[0])), limit, func(p *Probe) ([]int64, error) {
		total, counts := make([]int64, p.Len()), p.Count(t, t.rows(), 2)
		counts.AddTo(total)
		return total, nil
	})
	if err != nil {
		panic(err)
	}
	return bins
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func times(count int, value float32) []float32 { return slices.Repeat([]float32{value}, count) }

func TestBinsByHand(t *testing.T) {
	nan, minusZero := float32(math.NaN()), float32(math.Copysign(0, -1))
	for name, c := range map[string]struct {
		values []float32
		limit  int
		want   ColumnBins
	}{
		// Twelve bits cut each doubling into eight, and a light cell is never looked into.
		"light cells": {[]float32{1, 1.01, 1.3, 5.2}, 9, ColumnBins{Present: 3, Edges: []float32{1.25, 5}}},
		"heavy cells": {slices.Concat(times(9, 1), times(9, 1.01), times(1, 5.2)), 9, ColumnBins{Present: 3, Edges: []float32{1.01, 5}}},
		// The counts are 2, 1, 1, 1, 4: the leftmost pair of 2 merges, and then the pair of 3 that is furthest left.
		"merging":        {[]float32{1, 1, 2, 3, 4, 5, 5, 5, 5}, 3, ColumnBins{Present: 3, Edges: []float32{2, 5}}},
		"zeros, missing": {[]float32{-1, minusZero, 0, nan}, 9, ColumnBins{Present: 2, HasMissing: true, Edges: []float32{0}}},
	} {
		expect(t, name, table{c.values}.cut(c.limit).Columns[0], c.want)
	}
}

func TestEveryValueFallsBetweenItsEdges(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 1)), []float32{float32(math.NaN()), math.MaxFloat32, -math.MaxFloat32, 1e-42}
	for range 5000 {
		values = append(values, float32(random.NormFloat64()))
	}
	column, bins := table{values}.cut(256).Columns[0], make([]uint8, len(values))
	column.apply(bins, values)
	expect(t, "bins, with that of missing values", column.count(), 256)
	expect(t, "the missing value", bins[0], 255)
	for i, value := range values[1:] {
		want, onEdge := slices.BinarySearch(column.Edges, value)
		if onEdge {
			want++
		}
		expect(t, "bin", int(bins[1+i]), want)
	}
}

// counting passes requests on, and counts them.
type counting struct {
	*Rows
	requests, nodes, longest int
}

func (c *counting) Sum(request *Request, total []int64) error {
	c.requests, c.nodes, c.longest = c.requests+1, c.nodes+len(request.Nodes), max(c.longest, len(total))
	return c.Rows.Sum(request, total)
}

func grow(t *testing.T, spec *Spec, data table, labels []float64, trees, maxCells int) (*Grove, *counting) {
	spec.Rows = int64(len(labels))
	holder, grower, batch := &counting{Rows: NewRows(spec, "", data, data.rows(), labels, 2)}, NewGrower(spec, 2), Batch{Trees: trees}
	holder.Begin(batch)
	grower.maxCells = maxCells
	grove, err := grower.Grow(batch, holder)
	if err != nil {
		t.Fatal(err)
	}
	return grove, holder
}

func regression(bins *Bins, depth int) *Spec {
	return &Spec{
		Model: job.Model{Type: job.Forest, Depth: depth, FeaturesPerSplit: "all", MinLeafRows: 1},
		Task:  job.Regression, Bins: bins, Base: []float64{0}, Bound: 16,
	}
}

func TestOneSumPerDepthUnlessItIsTooLong(t *testing.T) {
	random, data, labels := rand.New(rand.NewPCG(1, 1)), make(table, 3), []float64(nil)
	for range 4000 {
		for c := range data {
			data[c] = append(data[c], random.Float32())
		}
		labels = append(labels, float64(data[0][len(labels)]+data[1][len(labels)]+data[2][len(labels)]))
	}
	spec := regression(data.cut(32), 4)
	want, holder := grow(t, spec, data, labels, 2, MaxCells)
	expect(t, "sums", holder.requests, 4)
	expect(t, "nodes summed: the roots, then one child of each split", holder.nodes, 2*(1+1+2+4))

	got, holder := grow(t, spec, data, labels, 2, 400)
	expect(t, "trees", got, want)
	expect(t, "the longest sum, of two nodes", holder.longest, 2*3*64)
}

func TestCategoriesSplitByTheBestSet(t *testing.T) {
	// Slots 0 and 2 are low, and 1, 3 and missing are high. Slot 4, "other", has no rows.
	nan := float32(math.NaN())
	data, labels := table{{0, 1, 2, 3, nan, 1, 0}}, []float64{1, 9, 2, 8, 7, 8, 0}
	grove, _ := grow(t, regression(data.cut(256, []int64{2, 2, 1, 1, 0}), 1), data, labels, 1, MaxCells)
	probe, got := table{{0, 1, 2, 3, nan, 4}}, make([]float64, 6)
	Add(got, []*Grove{grove}, &Shape{Slots: []int{5}, Outputs: 1, LeafWidth: 1}, probe, probe.rows())
	expect(t, "predictions; the unseen one follows the larger child", got, []float64{1, 8, 1, 8, 8, 8})
}

func TestForestDrawsAgainWhenItsColumnsCannotSplit(t *testing.T) {
	data, labels := table{{0, 0, 1, 1}, {0, 1, 0, 1}, {0, 1, 0, 1}, {0, 1, 0, 1}}, []float64{0, 0, 0, 1}
	spec := &Spec{
		Model: job.Model{Type: job.Forest, Depth: 2, FeaturesPerSplit: "1", MinLeafRows: 1},
		Task:  job.Binary, Bins: data.cut(256), ClassWeights: []float64{1, 1},
	}
	grove, _ := grow(t, spec, data, labels, 10, MaxCells)
	votes := make([]float64, 8)
	Add(votes, []*Grove{grove}, &Shape{Slots: make([]int, 4), Outputs: 2, LeafWidth: 2}, data, data.rows())
	expect(t, "votes", votes, []float64{10, 0, 10, 0, 10, 0, 0, 10})
}

func TestBootstrapWeightsArePoisson(t *testing.T) {
	var sum, squares, zeros float64
	for _, weight := range poisson() {
		if sum, squares = sum+float64(weight), squares+float64(weight)*float64(weight); weight == 0 {
			zeros++
		}
	}
	for i, want := range []float64{1, 2, 1 / math.E} {
		if got := []float64{sum, squares, zeros}[i] / (1 << 16); math.Abs(got-want) > 1e-3 {
			t.Errorf("moment %d is %v, not %v", i, got, want)
		}
	}
}

func TestExpOfMinus(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 1)), []float64{0, 700, -700, 1e9, -1e9}
	for range 2000 {
		x = append(x, random.NormFloat64()*math.Exp(5*random.Float64()))
	}
	got := make([]float64, len(x))
	expOfMinus(got, x)
	for i, v := range x {
		if want := math.Exp(-min(max(v, -700), 700)); !(math.Abs(got[i]/want-1) < 1e-12) {
			t.Errorf("exp(%v) is %v, not %v", -v, got[i], want)
		}
	}
}
