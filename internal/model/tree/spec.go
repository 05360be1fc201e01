package tree

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/seed"
	"github.com/consort-fl/consort/internal/tensor"
)

// Spec is all that the holders of rows and the grower must agree on. It never changes.
type Spec struct {
	Model        job.Model `json:"model"` // settled for the task
	Task         job.Task  `json:"task"`
	Seed         int64     `json:"seed"`
	Bins         *Bins     `json:"bins"`
	Rows         int64     `json:"rows"`          // of all holders together
	ClassWeights []float64 `json:"class_weights"` // one per class
	Base         []float64 `json:"base"`          // each output before any tree
	Bound        float64   `json:"bound"`         // on the size of a row's gradient, before its weight
}

// NewShape returns the shape of a model's trees.
func NewShape(modelType string, task job.Task, classes int, slots []int) *Shape {
	switch {
	case task == job.Regression, task == job.Binary && modelType == job.Boost:
		return &Shape{Slots: slots, Outputs: 1, LeafWidth: 1}
	case modelType == job.Boost:
		return &Shape{Slots: slots, Outputs: classes, LeafWidth: 1}
	}
	return &Shape{Slots: slots, Outputs: classes, LeafWidth: classes}
}

// A bin of a histogram holds some words. For boosting and for a forest's
// regression they are two: the sums of gradients and of hessians. For a forest's
// classes they hold the rows of each class, two classes to a word.

func (s *Spec) countsClasses() bool { return s.Model.Type == job.Forest && s.Task != job.Regression }

func (s *Spec) words() int {
	if s.countsClasses() {
		return (len(s.ClassWeights) + 1) / 2
	}
	return 2
}

// cells is the length of one column's histogram.
func (s *Spec) cells(column int32) int {
	return tensor.PackedLen(s.Bins.Columns[column].count() * s.words())
}

// Scale returns the largest power of two at which the sum of some rows' values,
// each within a bound, cannot overflow, even if bootstrapped.
func Scale(rows int64, bound float64) float64 {
	const spare = 62 - 4 // a bootstrap weight is below 16
	_, exponent := math.Frexp(bound)
	return math.Ldexp(1, min(1000, spare-bits.Len64(uint64(rows))-exponent))
}

// scales returns what gradients and hessians are multiplied by before they are rounded.
func (s *Spec) scales() (gradient, hessian float64) {
	heaviest := heaviestOf(s.ClassWeights)
	return Scale(s.Rows, s.Bound*heaviest), Scale(s.Rows, heaviest)
}

// Prior returns the base scores of boosting, from the training rows of each class.
func Prior(classRows []int64, weights []float64, task job.Task) []float64 {
	base := make([]float64, len(classRows))
	for k, rows := range classRows {
		base[k] = math.Log(max(float64(rows), 1e-3) * weights[k])
	}
	if task == job.Binary {
		return []float64{base[1] - base[0]}
	}
	largest := slices.Max(base)
	for k := range base {
		base[k] -= largest
	}
	return base
}

// Batch is trees that grow together: one round of boosting, or some of a forest.
type Batch struct {
	First int `json:"first"` // how many of the model's trees come before it
	Trees int `json:"trees"`
}

// drawer chooses the columns that a node may split on. A draw depends on the
// seed, the tree and the path to the node, and on nothing else.
type drawer struct {
	usable  []int32
	count   int
	perNode bool
}

func (s *Spec) drawer() *drawer {
	d := &drawer{usable: s.Bins.usable()}
	all := float64(len(s.Bins.Columns))
	switch setting := s.Model.FeaturesPerSplit; {
	case s.Model.Type == job.Boost:
		d.count = int(s.Model.ColumnSample*float64(len(d.usable)) + 1e-9)
	case setting == "sqrt":
		d.count = int(math.Sqrt(all))
	case setting == "log2":
		d.count = int(math.Log2(all))
	case setting == "all":
		d.count = len(d.usable)
	default:
		d.count, _ = strconv.Atoi(setting)
	}
	d.count = min(max(1, d.count), len(d.usable))
	d.perNode = s.Model.Type == job.Forest && d.count < len(d.usable)
	return d
}

func (s *Spec) rootPath(tree int) uint64 { return seed.Stream(s.Seed, tree, "", "columns").Uint64() }

func childPath(path uint64, side int) uint64 { return rand.NewPCG(path, path+uint64(side)+1).Uint64() }

// draw uses Floyd's algorithm, whose cost does not depend on the columns left out.
func (d *drawer) draw(path uint64) []int32 {
	if d.count == len(d.usable) {
		return d.usable
	}
	source, drawn := rand.NewPCG(path, ^path), make([]int32, 0, d.count)
	for last := len(d.usable) - d.count; last < len(d.usable); last++ {
		pick, _ := bits.Mul64(source.Uint64(), uint64(last+1))
		if at, taken := slices.BinarySearch(drawn, d.usable[pick]); taken {
			drawn = append(drawn, d.usable[last])
		} else {
			drawn = slices.Insert(drawn, at, d.usable[pick])
		}
	}
	return drawn
}

func heaviestOf(classWeights []float64) float64 {
	if len(classWeights) == 0 {
		return 1
	}
	return slices.Max(classWeights)
}
