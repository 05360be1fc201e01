package sparse

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/consort-fl/consort/internal/tensor"
)

// Localize finds the rows' keys. They are in new memory, so that they can be handed on.
func (b *Batch) Localize() {
	set := keySets.Get().(*keySet)
	b.FillValues()
	b.Keys = set.localize(b.Indices)
	keySets.Put(set)
}

// keySet finds the keys of one batch after another. Batches share them, so that few need stay in the cache.
//
// It cuts the keys into so many ranges that few have two of a batch's. A bitmap says which have any, and counting its bits gives
// each its rank. One key holds each range, so only the few others need sorting, and no branch asks whether a key is new.
type keySet struct {
	bitmap    []rankedWord
	ranks     []uint32 // by place in the batch
	holders   []uint32 // by rank
	others    []uint64 // each a key, and its place in the batch
	positions []uint32 // in the keys, by rank
}

// rankedWord is 32 ranges, and how many have keys up to its end.
type rankedWord struct{ bits, soFar uint32 }

var keySets = sync.Pool{New: func() any { return new(keySet) }}

// localize replaces each index by the position of its key.
func (s *keySet) localize(indices []uint32) (keys []uint32) {
	const indicesPerWord = 3
	s.bitmap, s.ranks = tensor.Sized(s.bitmap, len(indices)/indicesPerWord+1), tensor.Sized(s.ranks, len(indices))
	clear(s.bitmap)
	s.holders = tensor.Sized(s.holders, mark(s.bitmap, indices))
	rank(s.ranks, s.holders, s.bitmap, indices)
	s.others = s.others[:0]
	for at := nextOther(0, s.ranks, s.holders, indices); at < len(indices); at = nextOther(at+1, s.ranks, s.holders, indices) {
		s.others = append(s.others, uint64(indices[at])<<32|uint64(at))
	}
	keys = s.merge()
	positions := s.positions
	for at, rank := range s.ranks[:len(indices)] {
		indices[at] = positions[rank]
	}
	return keys
}

// The loops below are functions of their own, which keeps their variables in registers.

func rangeOf(key uint32, words int) (word int, bit uint32) {
	place := uint64(key) * uint64(words)
	return int(place >> 32), uint32(place) >> 27
}

// mark turns indices into keys, and returns how many ranges hold any.
func mark(bitmap []rankedWord, indices []uint32) int {
	for at, index := range indices {
		indices[at] = Key(index)
		word, bit := rangeOf(indices[at], len(bitmap))
		bitmap[word].bits |= 1 << bit
	}
	count := 0
	for i := range bitmap {
		count += bits.OnesCount32(bitmap[i].bits)
		bitmap[i].soFar = uint32(count)
	}
	return count
}

func rank(ranks, holders []uint32, bitmap []rankedWord, keys []uint32) {
	ranks = ranks[:len(keys)]
	for at, key := range keys {
		word, bit := rangeOf(key, len(bitmap))
		rank := bitmap[word].soFar - uint32(bits.OnesCount32(bitmap[word].bits>>bit))
		ranks[at], holders[rank] = rank, key
	}
}

//go:noinline
func nextOther(at int, ranks, holders, keys []uint32) int {
	ranks = ranks[:len(keys)]
	for uint(at) < uint(len(keys)) && holders[ranks[at]] == keys[at] {
		at++
	}
	return at
}

// merge lists all keys in order, and gives the others ranks past the holders'.
func (s *keySet) merge() []uint32 {
	slices.Sort(s.others)
	s.positions = tensor.Sized(s.positions, len(s.holders)+len(s.others))
	keys, rank, count := make([]uint32, len(s.positions)), 0, 0
	takeHolders := func(below uint64) {
		taken := number(s.positions[rank:], s.holders[rank:], below, uint32(count))
		rank, count = rank+taken, count+copy(keys[count:], s.holders[rank:][:taken])
	}
	for i, other := range s.others {
		if key := other >> 32; i == 0 || key != s.others[i-1]>>32 {
			takeHolders(key)
			keys[count], count = uint32(key), count+1
		}
		s.ranks[uint32(other)], s.positions[len(s.holders)+i] = uint32(len(s.holders)+i), uint32(count-1)
	}
	takeHolders(1 << 32)
	return keys[:count]
}

// number gives positions, from first on, to the keys below a limit. It returns how many they are.
//
//go:noinline
func number(positions, keys []uint32, limit uint64, first uint32) int {
	positions = positions[:len(keys)]
	for i, key := range keys {
		if uint64(key) >= limit {
			return i
		}
		positions[i] = first + uint32(i)
	}
	return len(keys)
}
