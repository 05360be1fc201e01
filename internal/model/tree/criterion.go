package tree

import (
	"math"

	"github.com/consort-fl/consort/internal/job"
)

// criterion judges sets of rows by their sums. A split's gain is its children's scores less its parent's.
type criterion struct {
	words int
	least int64 // the smallest size of a child

	// For gradients.
	perGradient, perHessian float64 // undo the scales
	lambda, gamma, rate     float64

	// For classes.
	weights []float64
	entropy bool
}

func (s *Spec) criterion() *criterion {
	m := &s.Model
	if s.countsClasses() {
		return &criterion{words: s.words(), least: int64(m.MinLeafRows), weights: s.ClassWeights, entropy: m.Criterion == job.Entropy}
	}
	gradient, hessian := s.scales()
	c := &criterion{words: 2, perGradient: 1 / gradient, perHessian: 1 / hessian, lambda: m.Lambda, gamma: m.Gamma, rate: m.LearningRate}
	least := m.MinChildWeight
	if m.Type == job.Forest { // the least variance is squared loss without a penalty, in one full step
		c.rate, least = 1, float64(m.MinLeafRows)
	}
	c.least = int64(min(max(1, math.Ceil(least*hessian)), 1<<61))
	return c
}

func classRows(sums []int64, class int) int64 {
	return int64(uint32(sums[class/2] >> (32 * (class % 2))))
}

// size is the sum of hessians, or the number of rows.
func (c *criterion) size(sums []int64) (size int64) {
	if c.weights == nil {
		return sums[1]
	}
	for _, word := range sums {
		size += int64(uint32(word)) + int64(uint32(word>>32))
	}
	return size
}

func (c *criterion) gradientScore(gradient, hessian int64) float64 {
	g := float64(gradient) * c.perGradient
	return g * g / (float64(hessian)*c.perHessian + c.lambda)
}

// classScore is minus the rows' weight times their impurity, apart from a term that cancels in every gain.
func (c *criterion) classScore(sums []int64, entropy bool) float64 {
	var total, sum float64
	for class, weight := range c.weights {
		x := weight * float64(classRows(sums, class))
		if total += x; !entropy {
			sum += x * x
		} else if x > 0 {
			sum += x * math.Log(x)
		}
	}
	if entropy {
		return sum - total*math.Log(total)
	}
	return sum / total
}

func (c *criterion) score(sums []int64) float64 {
	if c.weights == nil {
		return c.gradientScore(sums[0], sums[1])
	}
	return c.classScore(sums, c.entropy)
}

// splitScore is the children's scores together, or minus infinity if one is too small. right is scratch.
func (c *criterion) splitScore(left, parent, right []int64) float64 {
	for w, sum := range parent {
		right[w] = sum - left[w]
	}
	if c.size(left) < c.least || c.size(right) < c.least {
		return math.Inf(-1)
	}
	return c.score(left) + c.score(right)
}

// canSplit is false for rows that are too few, or all of one class.
func (c *criterion) canSplit(sums []int64) bool {
	size := c.size(sums)
	for class := range c.weights {
		if classRows(sums, class) == size {
			return false
		}
	}
	return size/2 >= c.least
}

// isWorth says whether to make a node's best split. Mixed classes are split even
// for no gain, since the next split may then have some, as in an exclusive or.
func (c *criterion) isWorth(gain, parentScore float64) bool {
	const rounding = 1e-12
	return c.weights != nil && !math.IsInf(gain, -1) || gain > c.gamma && gain > rounding*parentScore
}

// rank orders a node's categories, so that the best set to split off is a prefix. With
// more than two classes that is a heuristic: it goes by the share of the node's commonest.
func (c *criterion) rank(sums, parent []int64) float64 {
	if c.weights == nil {
		return float64(sums[0]) / float64(sums[1])
	}
	commonest := 0
	for class := range c.weights {
		if classRows(parent, class) > classRows(parent, commonest) {
			commonest = class
		}
	}
	return float64(classRows(sums, commonest)) / float64(c.size(sums))
}

// appendLeaf appends a leaf's step, or its share of each class.
func (c *criterion) appendLeaf(values []float32, sums []int64) []float32 {
	if c.weights == nil {
		step := -c.rate * float64(sums[0]) * c.perGradient / (float64(max(1, sums[1]))*c.perHessian + c.lambda)
		return append(values, float32(min(max(step, -math.MaxFloat32), math.MaxFloat32)))
	}
	total := math.SmallestNonzeroFloat64 // a bootstrap of very few rows may draw none
	for class, weight := range c.weights {
		total += weight * float64(classRows(sums, class))
	}
	for class, weight := range c.weights {
		values = append(values, float32(weight*float64(classRows(sums, class))/total))
	}
	return values
}
