package tree

import (
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/parallel"
)

// Holders is all who hold rows, taken together.
type Holders interface {
	// Split divides nodes. The children take the next numbers, in order, left before right.
	Split(level *Level) error
	// Sum adds the requested histograms of every holder to total.
	Sum(request *Request, total []int64) error
}

// Level is the splits made at one depth. A batch's roots are its first nodes.
type Level struct {
	Nodes   []int32 `json:"nodes"`
	Columns []int32 `json:"columns"`
	Left    []int64 `json:"left"` // a binSet per node
}

// Request asks for one histogram per node and column.
type Request struct {
	Nodes   []int32 `json:"nodes"`
	Columns []int32 `json:"columns"` // equally many for each node
}

// maxKeptCells bounds the histograms that are kept from one depth to the next.
const maxKeptCells = 16 << 20

// node is a node of the depth that is being grown.
type node struct {
	id      int32
	path    uint64
	columns []int32
	tried   []int32 // earlier draws of columns
	cells   int
	sums    []int64 // nil in a root, until its histograms are in

	histograms []int64
	sibling    *node // whose histograms are this node's subtracted from their parent's, which it holds until then
	derived    bool
	split      *split
}

// Grower grows batches of trees, all open nodes of a depth at once.
type Grower struct {
	spec     *Spec
	judge    *criterion
	drawer   *drawer
	finders  []*finder
	maxCells int
	buffer   []int64

	grove *Grove
	// Fit is what the last batch's splits took off its squared error or, for a forest's classes, its leaves' log loss.
	Fit float64
}

// NewGrower returns a grower that uses up to the given number of cores.
func NewGrower(spec *Spec, threads int) *Grower {
	g := &Grower{spec: spec, judge: spec.criterion(), drawer: spec.drawer(), maxCells: MaxCells}
	for range max(1, threads) {
		g.finders = append(g.finders, newFinder(spec, g.judge))
	}
	return g
}

// Grow grows a batch of trees on the rows that the holders have begun it with.
func (g *Grower) Grow(batch Batch, holders Holders) (*Grove, error) {
	g.grove, g.Fit = &Grove{}, 0
	var open []*node
	for t := range batch.Trees {
		root := g.newNode(g.spec.rootPath(batch.First+t), nil)
		open, g.grove.Roots, g.grove.Outputs = append(open, root), append(g.grove.Roots, root.id), append(g.grove.Outputs, 0)
		if g.spec.Model.Type == job.Boost {
			g.grove.Outputs[t] = int32(t)
		}
	}
	for depth := 1; ; depth++ {
		last, cells := depth == g.spec.Model.Depth, 0
		for _, n := range open {
			cells += n.cells
		}
		keep := !last && !g.drawer.perNode && cells <= maxKeptCells
		for searching := open; len(searching) > 0; searching = g.redraw(searching) {
			if err := g.search(searching, keep, holders); err != nil {
				return nil, err
			}
		}
		var level Level
		if open = g.divide(open, &level, last, keep); len(open) == 0 {
			return g.grove, nil
		}
		if err := holders.Split(&level); err != nil {
			return nil, err
		}
	}
}

// newNode adds a node that splits on the given columns, or on some that it draws.
func (g *Grower) newNode(path uint64, parent *node) *node {
	n := &node{id: g.grove.addNode(), path: path}
	if parent != nil && !g.drawer.perNode {
		n.columns, n.cells = parent.columns, parent.cells
		return n
	}
	g.setColumns(n, g.drawer.draw(path))
	return n
}

func (g *Grower) setColumns(n *node, columns []int32) {
	n.columns, n.cells = columns, 0
	for _, column := range columns {
		n.cells += g.spec.cells(column)
	}
}

// redraw gives new columns to the nodes whose draw could not split them at all, and returns those
// nodes. Otherwise a table of yes-or-no columns would give stunted trees. Each try takes as many
// columns as all before it, so that a node which nothing can split costs few round trips.
func (g *Grower) redraw(searched []*node) (again []*node) {
	for _, n := range searched {
		if !g.drawer.perNode || n.split != nil || !g.judge.canSplit(n.sums) {
			continue
		}
		n.tried = append(n.tried, n.columns...)
		slices.Sort(n.tried)
		rest := drawer{usable: slices.DeleteFunc(slices.Clone(g.drawer.usable), func(column int32) bool {
			_, tried := slices.BinarySearch(n.tried, column)
			return tried
		})}
		if rest.count = min(len(n.tried), len(rest.usable)); rest.count > 0 {
			g.setColumns(n, rest.draw(childPath(n.path, 1+len(n.tried))))
			again = append(again, n)
		}
	}
	return again
}

// search finds each open node's best split. It takes one sum, unless that would be too long.
func (g *Grower) search(open []*node, keep bool, holders Holders) error {
	asked := slices.DeleteFunc(slices.Clone(open), func(n *node) bool { return n.derived })
	for len(asked) > 0 {
		request, cells := &Request{}, 0
		for _, n := range asked {
			if cells > 0 && cells+n.cells > g.maxCells {
				break
			}
			request.Nodes, request.Columns, cells = append(request.Nodes, n.id), append(request.Columns, n.columns...), cells+n.cells
		}
		if keep || cap(g.buffer) < cells {
			g.buffer = make([]int64, cells)
		}
		total, part := g.buffer[:cells], asked[:len(request.Nodes)]
		if asked = asked[len(part):]; keep {
			g.buffer = nil
		}
		if err := holders.Sum(request, total); err != nil {
			return err
		}
		for _, n := range part {
			n.histograms, total = total[:n.cells], total[n.cells:]
		}
		parallel.For(len(g.finders), len(part), func(worker, i int) { g.finders[worker].examine(part[i], keep) })
	}
	return nil
}

// examine finds the split of a node whose histograms have come, and of the sibling
// that waits for them. Histograms that are not kept are left as zeros, for the next sum.
func (f *finder) examine(n *node, keep bool) {
	if n.sums == nil {
		n.sums = make([]int64, f.words)
		for bin := range f.spec.Bins.Columns[n.columns[0]].count() {
			addWords(n.sums, f.bin(n.histograms, bin))
		}
	}
	if n.sibling != nil {
		kernel.SubtractWords(n.sibling.histograms, n.histograms)
		f.examine(n.sibling, true)
	}
	if f.canSplit(n.sums) {
		n.split = f.best(n.histograms, n.columns, n.sums)
	}
	if !keep {
		clear(n.histograms)
	}
}

// divide makes each node a split or a leaf, and returns the children that are to be searched.
func (g *Grower) divide(open []*node, level *Level, last, kept bool) (next []*node) {
	for _, n := range open {
		s, gain := n.split, math.Inf(-1)
		if s != nil {
			gain = s.score - g.judge.score(n.sums)
		}
		if s == nil || !g.judge.isWorth(gain, g.judge.score(n.sums)) {
			g.makeLeaf(n)
			continue
		}
		if g.judge.weights == nil {
			g.Fit += gain
		}
		left, right := g.newNode(childPath(n.path, 0), n), g.newNode(childPath(n.path, 1), n)
		left.sums, right.sums = s.leftSums, slices.Clone(n.sums)
		for w, sum := range left.sums {
			right.sums[w] -= sum
		}
		g.grove.setSplit(n.id, s.column, &g.spec.Bins.Columns[s.column], &s.left, s.missingLeft)
		g.grove.Next[n.id], g.grove.Gain[n.id] = left.id, float32(min(max(0, gain), math.MaxFloat32))
		level.Nodes, level.Columns, level.Left = append(level.Nodes, n.id), append(level.Columns, s.column), append(level.Left, s.left[:]...)

		small, large := left, right
		if g.judge.size(small.sums) > g.judge.size(large.sums) {
			small, large = large, small
		}
		if kept && g.judge.canSplit(large.sums) {
			small.sibling, large.histograms, large.derived = large, n.histograms, true
		}
		for _, child := range []*node{left, right} {
			if child.sibling != nil || !last && g.judge.canSplit(child.sums) {
				next = append(next, child)
			} else {
				g.makeLeaf(child)
			}
		}
	}
	return next
}

func (g *Grower) makeLeaf(n *node) {
	g.grove.Next[n.id] = int32(len(g.grove.Values))
	g.grove.Values = g.judge.appendLeaf(g.grove.Values, n.sums)
	if g.judge.weights != nil && g.judge.size(n.sums) > 0 {
		g.Fit -= g.judge.classScore(n.sums, true)
	}
}
