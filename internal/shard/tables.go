package shard

import (
	"slices"

	"github.com/consort-fl/consort/internal/model/sparse"
	"github.com/consort-fl/consort/internal/parallel"
)

// Cut returns how many of some sorted keys come before a partition.
func (l Layout) Cut(keys []uint32, partition int) int {
	if partition >= l.Partitions {
		return len(keys)
	}
	at, _ := slices.BinarySearch(keys, uint32((uint64(partition)<<32+uint64(l.Partitions)-1)/uint64(l.Partitions)))
	return at
}

// located is some keys, and where their entries were when each table had moved so often.
type located struct {
	keys, places   []uint32
	cuts, rehashes []int // by table
}

// unplaced returns keys that no table has been asked for.
func (g *generation) unplaced(keys []uint32) located {
	l := located{keys, make([]uint32, len(keys)), make([]int, len(g.tables)+1), slices.Repeat([]int{-1}, len(g.tables))}
	for i := range l.cuts {
		l.cuts[i] = g.Cut(keys, g.first+i)
	}
	return l
}

// push is a gradient by some keys.
type push struct {
	located
	gradient sparse.Vector
}

// merge adds by halves, in an order that depends on the workers alone.
func (g *generation) merge(pushes []push) push {
	if len(pushes) == 1 {
		return pushes[0]
	}
	var add func(pushes []push) ([]uint32, sparse.Vector)
	add = func(pushes []push) ([]uint32, sparse.Vector) {
		if len(pushes) == 1 {
			return pushes[0].keys, pushes[0].gradient
		}
		aKeys, a := add(pushes[:len(pushes)/2])
		bKeys, b := add(pushes[len(pushes)/2:])
		return sparse.Merge(aKeys, a, bKeys, b)
	}
	keys, gradient := add(pushes)
	return push{g.unplaced(keys), gradient}
}

func (g *generation) blankReply(keys int) *Reply {
	outputs := g.Rule.Outputs
	floats := make([]float32, (1+keys)*outputs)
	return &Reply{Weights: sparse.Vector{Bias: floats[:outputs], Values: floats[outputs:]}}
}

// The methods below need the mutex.

// eachTable visits every table, on several cores if the keys are many.
func (g *generation) eachTable(keys int, visit func(table int)) {
	const keysPerThread = 4096
	parallel.For(min(g.threads, keys/keysPerThread), len(g.tables), func(_, table int) { visit(table) })
}

// read answers for keys that no gradient will follow.
func (g *generation) read(keys []uint32) *Reply {
	reply := g.blankReply(len(keys))
	g.tables[0].Bias(reply.Weights.Bias)
	g.eachTable(len(keys), func(i int) {
		from, to := g.Cut(keys, g.first+i), g.Cut(keys, g.first+i+1)
		g.tables[i].Pull(reply.Weights.Values[from*g.Rule.Outputs:], keys[from:to])
	})
	return reply
}

// placesIn returns the places of the keys that a table holds, and where in the reply or the gradient their values start.
func (g *generation) placesIn(table int, l *located) (places []uint32, start int) {
	from, to, t := l.cuts[table], l.cuts[table+1], g.tables[table]
	if l.rehashes[table] != t.Rehashes() {
		t.Locate(l.places[from:to], l.keys[from:to])
		l.rehashes[table] = t.Rehashes()
	}
	return l.places[from:to], from * g.Rule.Outputs
}

// step applies the mean gradient of some rows, if there are pushes, and then answers the exchanges. Every table takes the
// step, so that their clocks agree. Each does both at once, while the frequent keys are in its core's cache.
func (g *generation) step(pushes []push, rows int, rate float64, exchanges []*exchange) []*Reply {
	var total push
	if pushes != nil {
		total = g.merge(pushes)
	}
	replies, keys := make([]*Reply, len(exchanges)), len(total.keys)
	for i, e := range exchanges {
		replies[i], e.pulled, keys = g.blankReply(len(e.Keys)), g.unplaced(e.Keys), keys+len(e.Keys)
	}
	g.eachTable(keys, func(table int) {
		if pushes != nil {
			places, start := g.placesIn(table, &total.located)
			g.tables[table].Push(places, sparse.Vector{Bias: total.gradient.Bias, Values: total.gradient.Values[start:]}, 1/float32(rows), rate)
		}
		for i, e := range exchanges {
			places, start := g.placesIn(table, &e.pulled)
			g.tables[table].Read(replies[i].Weights.Values[start:], places)
		}
	})
	for i, e := range exchanges {
		g.tables[0].Bias(replies[i].Weights.Bias)
		g.count(e.Message, replies[i])
	}
	return replies
}
