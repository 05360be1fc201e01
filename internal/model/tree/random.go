package tree

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/loss"
	"github.com/consort-fl/consort/internal/seed"
)

// Range is what is public of a raw column: a number's bounds, or a category's slots, of which the last is "other".
type Range struct {
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Slots int     `json:"slots"`
}

// Random is private boosting, after Maddock et al. 2022. Splits are drawn without a look at
// the rows, so only the leaves' sums need noise. All classes share a round's splits, so a
// row touches one leaf. A leaf's sums are a gradient for each output, and then one hessian.
type Random struct {
	Model        job.Model `json:"model"`
	Task         job.Task  `json:"task"`
	Seed         int64     `json:"seed"`
	Columns      []Range   `json:"columns"`
	Outputs      int       `json:"outputs"`
	ClassWeights []float64 `json:"class_weights"` // nil: all 1
	Clip         float64   `json:"clip"`          // on the L2 norm of a row's weighted gradients
	Label        Range     `json:"label"`         // regression
}

const (
	hessianShare = 1.0 / 3 // a row's largest hessian as sent, against its largest gradient
	labelUnits   = 4.0     // in the label's range
	damping      = 10.0    // deviations of noise that are added to a leaf's hessian
	maxStep      = 2.0     // of a leaf, before the learning rate
)

// Base is each output before any tree. The prior would cost privacy, and the first trees find it.
func (r *Random) Base() []float64 {
	if r.Task == job.Regression {
		return []float64{r.Label.Low/2 + r.Label.High/2}
	}
	return make([]float64, r.Outputs)
}

// unit is what a gradient or a step of 1 is in the model's outputs.
func (r *Random) unit() float64 {
	if r.Task == job.Regression {
		return r.Label.High/labelUnits - r.Label.Low/labelUnits
	}
	return 1
}

// bounds returns a row's largest gradient norm and hessian. A Clip that no row can reach adds no noise.
func (r *Random) bounds() (gradient, hessian float64) {
	heaviest := heaviestOf(r.ClassWeights)
	switch r.Task {
	case job.Regression:
		return min(r.Clip, labelUnits), 1
	case job.Binary: // p(1-p) is below the gradient's norm, and the softmax's trace below twice that
		return min(r.Clip, heaviest), min(r.Clip, heaviest/4)
	}
	return min(r.Clip, math.Sqrt2*heaviest), min(2*r.Clip, heaviest)
}

// Len is the length of the sums.
func (r *Random) Len() int { return (r.Outputs + 1) << r.Model.Depth }

// Sensitivity is the most that adding or removing a row moves the sums, in L2.
func (r *Random) Sensitivity() float64 {
	gradient, _ := r.bounds()
	return gradient * math.Hypot(1, hessianShare)
}

// Sums adds up some rows in the leaves of a round's tree. labels and margins go by position in rows, and margins include Base.
func (r *Random) Sums(round int, columns Columns, rows []int32, labels, margins []float64) []float64 {
	sums, gradients, tree := make([]float64, r.Len()), make([]float64, r.Outputs), r.draw(round)
	clip, maxHessian := r.bounds()
	for w := range walkers(columns, len(r.Columns), rows) {
		w.walk(tree, 0)
		for i, node := range w.at[:len(w.rows)] {
			hessian, weight := r.differentiate(gradients, labels[i], margins[i*r.Outputs:][:r.Outputs])
			squares := 0.0
			for _, g := range gradients {
				squares += g * g
			}
			if math.IsNaN(squares) {
				continue
			}
			weight = min(weight, clip/math.Sqrt(squares)) // the hessian shrinks too, or clipping would shorten steps
			leaf := sums[int(tree.Next[node])*(r.Outputs+1):]
			for k, g := range gradients {
				leaf[k] += weight * g
			}
			leaf[r.Outputs] += min(weight*hessian/maxHessian, 1) * hessianShare * clip
		}
		labels, margins = labels[len(w.rows):], margins[len(w.rows)*r.Outputs:]
	}
	return sums
}

// differentiate writes a row's gradients, which are finite or NaN. Of a softmax's hessians it returns
// the sum, which is at least XGBoost's 2p(1-p) for every class, and stands out of the noise as they would not.
func (r *Random) differentiate(gradients []float64, label float64, margins []float64) (hessian, weight float64) {
	switch r.Task {
	case job.Regression:
		gradients[0] = within((margins[0]-min(max(label, r.Label.Low), r.Label.High))/r.unit(), labelUnits)
		return 1, 1
	case job.Binary:
		p := 1 / (1 + math.Exp(-margins[0]))
		gradients[0], hessian = p-label, p*(1-p)
	default:
		loss.Softmax(gradients, margins)
		for _, p := range gradients {
			hessian += p * (1 - p)
		}
		gradients[int(label)]--
	}
	if len(r.ClassWeights) == 0 {
		return hessian, 1
	}
	return hessian, r.ClassWeights[int(label)]
}

func within(value, bound float64) float64 { return min(max(value, -bound), bound) }

// Grow makes a round's trees, one per output, from the total of all holders' sums. deviation is that of
// the noise in each value. It joins lambda, so a leaf of few rows, whose sums are mostly noise, hardly moves.
func (r *Random) Grow(round int, total []float64, deviation float64) *Grove {
	// An empty leaf's gradients are noise alone, so that much is taken off every score.
	type sums struct{ gradient, hessian, variance float64 }
	score := func(s sums) float64 { return (s.gradient*s.gradient - s.variance) / s.hessian }
	clip, maxHessian := r.bounds()
	drawn, unit, trees := r.draw(round), r.unit(), make([]*Grove, r.Outputs)
	nodes := make([]sums, len(drawn.Next))
	for k := range trees {
		g := *drawn
		g.Outputs, g.Values, g.Gain = []int32{int32(k)}, slices.Clone(g.Values), slices.Clone(g.Gain)
		for node, next := range slices.Backward(g.Next) {
			if g.Feature[node] == none {
				leaf := total[int(next)*(r.Outputs+1):]
				hessian := max(0, leaf[r.Outputs]) * maxHessian / (hessianShare * clip)
				nodes[node] = sums{leaf[k], max(hessian+r.Model.Lambda+damping*deviation, 1e-9), deviation * deviation}
				g.Values[next] = narrow(-r.Model.LearningRate * unit * within(leaf[k]/nodes[node].hessian, maxStep))
				continue
			}
			left, right := nodes[next], nodes[next+1]
			nodes[node] = sums{left.gradient + right.gradient, left.hessian + right.hessian, left.variance + right.variance}
			g.Gain[node] = narrow(max(0, score(left)+score(right)-score(nodes[node])) * unit * unit)
		}
		trees[k] = &g
	}
	return Merge(trees)
}

// narrow returns the nearest finite float32, or 0 for NaN.
func narrow(value float64) float32 {
	if math.IsNaN(value) {
		return 0
	}
	return float32(within(value, math.MaxFloat32))
}

// sketch is a tree that is being drawn.
type sketch struct {
	*Random
	tree   *Grove
	source *rand.Rand
	usable []int32
	left   map[int32][]int // by column: the cells of its grid, or its slots, that the path has left
}

// draw returns a round's tree, with its leaves numbered in Next and all zero.
func (r *Random) draw(round int) *Grove {
	s := sketch{Random: r, tree: &Grove{Roots: []int32{0}}, source: seed.Stream(r.Seed, round, "", "splits"), left: map[int32][]int{}}
	for column, c := range r.Columns {
		if c.Slots > 1 || c.Slots == 0 && c.Low < c.High {
			s.usable = append(s.usable, int32(column))
		}
	}
	s.fill(s.tree.addNode(), r.Model.Depth)
	return s.tree
}

// cells returns what the path has left of a column. "Other" is often empty, so it gets
// no side to itself, unless there is only one category to set it against.
func (s *sketch) cells(column int32) []int {
	if s.left[column] == nil {
		count := s.Model.Bins
		if slots := s.Columns[column].Slots; slots > 0 {
			count = max(2, slots-1)
		}
		for cell := range count {
			s.left[column] = append(s.left[column], cell)
		}
	}
	return s.left[column]
}

// fill draws a subtree. A path ends early only when it has used up every column.
func (s *sketch) fill(node int32, depth int) {
	if depth > 0 && len(s.usable) > 0 {
		first := s.source.IntN(len(s.usable))
		for i := range s.usable {
			if column := s.usable[(first+i)%len(s.usable)]; len(s.cells(column)) > 1 {
				s.split(node, column, depth)
				return
			}
		}
	}
	s.tree.Next[node], s.tree.Values = int32(len(s.tree.Values)), append(s.tree.Values, 0)
}

func (s *sketch) split(node, column int32, depth int) {
	g, c, cells := s.tree, s.Columns[column], s.cells(column)
	cut := 1 + s.source.IntN(len(cells)-1)
	if c.Slots == 0 {
		// The conversions forbid fused multiplies, so that every processor gets the same threshold.
		share := float64(cells[cut]) / float64(s.Model.Bins)
		g.Threshold[node] = narrow(float64(c.Low*(1-share)) + float64(c.High*share))
	} else {
		s.source.Shuffle(len(cells), func(i, j int) { cells[i], cells[j] = cells[j], cells[i] })
		set := make([]int64, setWords(c.Slots))
		for _, slot := range cells[:cut] {
			set[slot/64] |= 1 << (slot % 64)
		}
		if other := c.Slots - 1; other > 1 {
			set[other/64] |= s.source.Int64N(2) << (other % 64)
		}
		g.Set[node], g.Sets = int32(len(g.Sets)), append(g.Sets, set...)
	}
	left, right := g.addNode(), g.addNode()
	g.Feature[node], g.Next[node], g.Missing[node] = column, left, s.source.Int32N(2)
	s.left[column] = cells[:cut]
	s.fill(left, depth-1)
	s.left[column] = cells[cut:]
	s.fill(right, depth-1)
	s.left[column] = cells
}
