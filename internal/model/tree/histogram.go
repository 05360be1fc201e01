package tree

import (
	"slices"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/tensor"
)

const (
	blockRows  = 512
	mostAtOnce = 32 // columns
	sharedRows = 1 << 15
)

// scratch is one worker's memory.
type scratch struct {
	histograms []int64 // of maxBins bins a column; all zeros between uses
	offsets    [blockRows]int
	terms      [2 * blockRows]int64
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
			atOnce = min(atOnce, max(4, (perNode+r.threads-1)/r.threads))
		}
		for columns := range slices.Chunk(request.Columns[i*perNode:][:perNode], atOnce) {
			pieces = append(pieces, piece{span: span, columns: columns, present: words, values: room})
			for _, column := range columns {
				cells := r.spec.cells(column)
				words, room = words+cells/tensor.PackedWord, room+min(cells, 2*len(span.entries))
			}
			room += tensor.PackedWord // which Drain may write to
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
		r.addBlock(block, p, s)
	}
	present := answer.Present[p.present:]
	for i, column := range p.columns {
		words := r.spec.cells(column) / tensor.PackedWord
		p.made += tensor.Drain(present[:words], answer.Values[p.values+p.made:], s.histograms[i*perColumn:])
		present = present[words:]
	}
}

func (r *Rows) addBlock(block []entry, p *piece, s *scratch) {
	words, stride, offsets := r.spec.words(), r.stride, s.offsets[:len(block)]
	switch {
	case !r.spec.countsClasses():
		pairs := p.pairs
		for i, e := range block {
			pair, weight, terms := &pairs[e.row()], e.weight(), (*[2]int64)(s.terms[2*i:])
			offsets[i], terms[0], terms[1] = e.row()*stride, weight*int64(pair[0]), weight*int64(pair[1])
		}
	case words <= 2:
		clear(s.terms[:words*len(block)])
		for i, e := range block {
			offsets[i], s.terms[i*words+e.class()/2] = e.row()*stride, e.count()
		}
	default: // a row touches one word of many
		for c, column := range p.columns {
			h, bins := s.histograms[c*maxBins*words:], r.byRow[column:]
			for _, e := range block {
				h[int(bins[e.row()*stride])*words+e.class()/2] += e.count()
			}
		}
		return
	}
	kernel.AddToBins(s.histograms, s.terms[:], words, r.byRow, offsets, p.columns)
}

// count is the entry's weight, in its class's half of a word.
func (e entry) count() int64 { return e.weight() << (e.class() & 1 * 32) }

// Sum is Histograms for a holder that grows trees alone. With Split, it makes Rows a Holders.
func (r *Rows) Sum(request *Request, total []int64) error {
	answer, err := r.Histograms(request, func(length int) []int64 {
		r.answer = tensor.Sized(r.answer, length)
		return r.answer
	})
	if err == nil {
		answer.AddTo(total)
	}
	return err
}
