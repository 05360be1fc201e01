package tree

import (
	"slices"

	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/tensor"
)

const (
	blockRows  = 256 // their bins stay in the first-level cache, beside the histograms of a few columns
	mostAtOnce = 32  // columns
	sharedRows = 1 << 15
)

// scratch is one worker's memory.
type scratch struct {
	entries    []entry
	histograms []int64 // of maxBins bins a column; all zeros between uses
	offsets    [blockRows]int
	terms      [blockRows][2]int64
}

// piece is some of one node's columns, and its place in the answer.
type piece struct {
	span
	columns               []int32
	present, values, made int
}

// Histograms answers a request. lend gives the memory for the answer.
func (r *Rows) Histograms(request *Request, lend func(length int) []int64) (tensor.Packed, error) {
	if err := r.check(request.Nodes, request.Columns); err != nil {
		return tensor.Packed{}, err
	}
	perNode, words, room := len(request.Columns)/len(request.Nodes), 0, 0
	pieces := make([]piece, 0, len(request.Nodes))
	for i, node := range request.Nodes {
		span, atOnce := r.spans[node], mostAtOnce
		if len(span.entries) > sharedRows && len(request.Nodes) < r.threads { // let the cores share one large node
			atOnce = min(atOnce, 4*((perNode+4*r.threads-1)/(4*r.threads)))
		}
		for columns := range slices.Chunk(request.Columns[i*perNode:][:perNode], atOnce) {
			pieces = append(pieces, piece{span: span, columns: columns, present: words, values: room})
			for _, column := range columns {
				cells := r.spec.cells(column)
				words, room = words+cells/tensor.PackedWord, room+min(cells, 2*len(span.entries))
			}
		}
	}
	memory := lend(words + room)
	answer := tensor.Packed{Present: memory[:words:words], Values: memory[words:]}
	parallel.For(r.threads, len(pieces), func(worker, i int) { r.fill(&pieces[i], &r.scratch[worker], answer) })
	count := 0
	for _, p := range pieces {
		count += copy(answer.Values[count:], answer.Values[p.values:][:p.made])
	}
	answer.Values = answer.Values[:count]
	return answer, nil
}

func (r *Rows) fill(p *piece, s *scratch, answer tensor.Packed) {
	perColumn := maxBins * r.spec.words()
	if length := len(p.columns) * perColumn; len(s.histograms) < length {
		s.histograms = make([]int64, length)
	}
	for block := range slices.Chunk(p.entries, blockRows) {
		if r.spec.countsClasses() {
			r.countClasses(block, p.columns, s)
		} else {
			r.sumPairs(block, p.pairs, p.columns, s)
		}
	}
	present := answer.Present[p.present:]
	for i, column := range p.columns {
		words := r.spec.cells(column) / tensor.PackedWord
		p.made += tensor.Drain(present[:words], answer.Values[p.values+p.made:], s.histograms[i*perColumn:])
		present = present[words:]
	}
}

func (r *Rows) sumPairs(block []entry, pairs [][2]int64, columns []int32, s *scratch) {
	offsets, terms, stride := s.offsets[:len(block)], s.terms[:len(block)], len(r.spec.Bins.Columns)
	for i, e := range block {
		pair, weight := &pairs[e.row], int64(e.weight)
		offsets[i], terms[i] = int(e.row)*stride, [2]int64{weight * pair[0], weight * pair[1]}
	}
	histograms := s.histograms
	for ; len(columns) >= 2; columns, histograms = columns[2:], histograms[4*maxBins:] {
		sumTwo((*[4 * maxBins]int64)(histograms), r.binned[columns[0]:], r.binned[columns[1]:], offsets, terms)
	}
	for _, column := range columns {
		h, bins := (*[2 * maxBins]int64)(histograms), r.binned[column:]
		for i, offset := range offsets {
			at := 2 * int(bins[offset])
			h[at] += terms[i][0]
			h[at+1] += terms[i][1]
		}
	}
}

// sumTwo takes two columns at a time, so that rows in one bin of the first have the second's work between them.
func sumTwo(h *[4 * maxBins]int64, first, second []uint8, offsets []int, terms [][2]int64) {
	terms = terms[:len(offsets)]
	for i, offset := range offsets {
		a, b := 2*int(first[offset]), 2*maxBins+2*int(second[offset])
		gradient, hessian := terms[i][0], terms[i][1]
		h[a] += gradient
		h[a+1] += hessian
		h[b] += gradient
		h[b+1] += hessian
	}
}

func (r *Rows) countClasses(block []entry, columns []int32, s *scratch) {
	words, stride := r.spec.words(), len(r.spec.Bins.Columns)
	for c, column := range columns {
		h, bins := s.histograms[c*maxBins*words:], r.binned[column:]
		for _, e := range block {
			h[int(bins[int(e.row)*stride])*words+int(e.class/2)] += int64(e.weight) << (32 * (e.class % 2))
		}
	}
}

// Sum is Histograms for a holder that grows trees alone. With Split, it makes Rows a Holders.
func (r *Rows) Sum(request *Request, total []int64) error {
	answer, err := r.Histograms(request, func(length int) []int64 {
		r.answer = slices.Grow(r.answer[:0], length)[:length]
		return r.answer
	})
	if err == nil {
		answer.AddTo(total)
	}
	return err
}
