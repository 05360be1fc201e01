package tree

import (
	"cmp"
	"math"
	"slices"
)

// split is the best way found to divide a node.
type split struct {
	score       float64
	column      int32
	left        binSet
	missingLeft bool
	leftSums    []int64
}

// finder searches nodes' histograms, on one core.
type finder struct {
	*criterion
	spec              *Spec
	left, with, right []int64
	order             []int
}

func newFinder(spec *Spec, c *criterion) *finder {
	return &finder{criterion: c, spec: spec, left: make([]int64, c.words), with: make([]int64, c.words), right: make([]int64, c.words)}
}

// cutPoint is the best split of one column: after last, a place in its order of bins.
type cutPoint struct {
	score       float64
	last        int
	missingLeft bool
}

// best returns a node's best split, or nil. Ties go to the lowest column, and then to the lowest bin.
func (f *finder) best(histograms []int64, columns []int32, parent []int64) *split {
	best, bestAt, column := cutPoint{score: math.Inf(-1)}, []int64(nil), int32(none)
	for _, c := range columns {
		if found := f.search(histograms, &f.spec.Bins.Columns[c], parent); found.score > best.score {
			best, bestAt, column = found, histograms, c
		}
		histograms = histograms[f.spec.cells(c):]
	}
	if column == none {
		return nil
	}
	return f.describe(best, bestAt, column, parent)
}

func (f *finder) bin(histogram []int64, bin int) []int64 { return histogram[bin*f.words:][:f.words] }

// addWords adds sums to total, and returns 0 if they are all 0.
func addWords(total, sums []int64) (bits int64) {
	for w, sum := range sums {
		total[w] += sum
		bits |= sum
	}
	return bits
}

// rankBins orders the bins of a category that have rows here. Missing is one more category.
func (f *finder) rankBins(histogram []int64, c *ColumnBins, parent []int64) {
	var ranks [maxBins]float64
	f.order = f.order[:0]
	for bin := range c.count() {
		if sums := f.bin(histogram, bin); f.size(sums) > 0 {
			f.order, ranks[bin] = append(f.order, bin), f.rank(sums, parent)
		}
	}
	slices.SortStableFunc(f.order, func(a, b int) int { return cmp.Compare(ranks[a], ranks[b]) })
}

func (f *finder) search(histogram []int64, c *ColumnBins, parent []int64) cutPoint {
	best := cutPoint{score: math.Inf(-1)}
	try := func(left []int64, last int, missingLeft bool) {
		if score := f.splitScore(left, parent, f.right); score > best.score {
			best = cutPoint{score, last, missingLeft}
		}
	}
	clear(f.left)
	if c.BinOf != nil {
		f.rankBins(histogram, c, parent)
		for i, bin := range f.order {
			addWords(f.left, f.bin(histogram, bin))
			try(f.left, i, false)
		}
		return best
	}
	clear(f.with)
	hasMissing := c.HasMissing && addWords(f.with, f.bin(histogram, c.Present)) != 0
	switch {
	case hasMissing:
		try(f.with, none, true)
	case f.weights == nil:
		return f.searchGradients(histogram[:2*c.Present], parent)
	case len(f.weights) == 2 && !f.entropy:
		return f.searchTwoClasses(histogram[:c.Present], parent)
	}
	for bin := range c.Present - 1 {
		sums := f.bin(histogram, bin)
		if addWords(f.left, sums) == 0 {
			continue
		}
		if try(f.left, bin, false); hasMissing {
			addWords(f.with, sums)
			try(f.with, bin, true)
		}
	}
	return best
}

// searchGradients and searchTwoClasses are the loop above for the two commonest
// cases, where it is most of the grower's work. An empty bin repeats the last score, so it needs no test.
func (f *finder) searchGradients(histogram, parent []int64) cutPoint {
	best := cutPoint{score: math.Inf(-1)}
	var g, h int64
	for bin := range len(histogram) / 2 {
		if g, h = g+histogram[2*bin], h+histogram[2*bin+1]; h < f.least {
			continue
		}
		if parent[1]-h < f.least {
			break
		}
		if score := f.gradientScore(g, h) + f.gradientScore(parent[0]-g, parent[1]-h); score > best.score {
			best = cutPoint{score: score, last: bin}
		}
	}
	return best
}

func (f *finder) searchTwoClasses(histogram, parent []int64) cutPoint {
	best, w0, w1 := cutPoint{score: math.Inf(-1)}, f.weights[0], f.weights[1]
	all0, all1 := classRows(parent, 0), classRows(parent, 1)
	gini := func(n0, n1 int64) float64 {
		x0, x1 := w0*float64(n0), w1*float64(n1)
		return (x0*x0 + x1*x1) / (x0 + x1)
	}
	var left int64
	for bin, word := range histogram {
		left += word
		n0, n1 := int64(uint32(left)), int64(uint32(left>>32))
		if n0+n1 < f.least {
			continue
		}
		if all0+all1-n0-n1 < f.least {
			break
		}
		if score := gini(n0, n1) + gini(all0-n0, all1-n1); score > best.score {
			best = cutPoint{score: score, last: bin}
		}
	}
	return best
}

// describe turns a cut point into a split. Values that the node has not seen, missing or a category, follow the larger child.
func (f *finder) describe(at cutPoint, histogram []int64, column int32, parent []int64) *split {
	c := &f.spec.Bins.Columns[column]
	s := &split{score: at.score, column: column, leftSums: make([]int64, f.words)}
	take := func(bin int) {
		s.left.add(bin)
		addWords(s.leftSums, f.bin(histogram, bin))
	}
	if c.BinOf != nil {
		f.rankBins(histogram, c, parent)
	}
	for i := range at.last + 1 {
		if c.BinOf != nil {
			i = f.order[i]
		}
		take(i)
	}
	if at.missingLeft {
		take(c.Present)
	}
	leftIsLarger := f.size(s.leftSums) > f.size(parent)/2
	for bin := range c.count() {
		if leftIsLarger && (c.BinOf != nil || bin == c.Present) && f.size(f.bin(histogram, bin)) == 0 {
			s.left.add(bin)
		}
	}
	if s.missingLeft = leftIsLarger; c.HasMissing {
		s.missingLeft = s.left.has(uint8(c.Present)) == 1
	}
	return s
}
