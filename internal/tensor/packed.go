package tensor

import (
	"errors"
	"math/bits"

	"github.com/consort-fl/consort/internal/kernel"
)

// Packed is a vector of integers, in words of 64, that travels without its zeros.
type Packed struct {
	// Present has a bit for each element, set where Values holds it. When nil, Values holds them all.
	Present []int64 `json:"present"`
	Values  []int64 `json:"values"`
}

// PackedWord is the number of elements that one word of Packed.Present covers.
const PackedWord = kernel.Drained

// Len is the length of the vector.
func (p *Packed) Len() int {
	if p.Present == nil {
		return len(p.Values)
	}
	return PackedWord * len(p.Present)
}

// Check reports whether a vector that came from elsewhere is well formed.
func (p *Packed) Check() error {
	count := 0
	for _, word := range p.Present {
		count += bits.OnesCount64(uint64(word))
	}
	if p.Present != nil && count != len(p.Values) {
		return errors.New("its bitmap and its values disagree")
	}
	return nil
}

// AddTo adds the vector to a plain one of the same length.
func (p *Packed) AddTo(total []int64) {
	if p.Present == nil {
		kernel.AddWords(total[:len(p.Values)], p.Values)
		return
	}
	next := 0
	for w, word := range p.Present {
		into := (*[PackedWord]int64)(total[w*PackedWord:])
		if word == -1 {
			kernel.AddWords(into[:], p.Values[next:])
			next += PackedWord
			continue
		}
		for present := uint64(word); present != 0; present &= present - 1 {
			into[bits.TrailingZeros64(present)%PackedWord] += p.Values[next]
			next++
		}
	}
}

// Drain moves the elements of from that are not zero to the front of values, marks them in present, and returns
// their number. It leaves from all zeros. It is quickest with PackedWord spare values, which it may write to.
func Drain(present, values, from []int64) (count int) {
	for w := range present {
		marks := kernel.Drain(values[count:], (*[PackedWord]int64)(from[w*PackedWord:]))
		present[w], count = int64(marks), count+bits.OnesCount64(marks)
	}
	return count
}

// Pack packs a vector whose length is a multiple of PackedWord, and leaves it all zeros.
func Pack(vector []int64) Packed {
	p := Packed{Present: make([]int64, len(vector)/PackedWord), Values: make([]int64, len(vector))}
	p.Values = p.Values[:Drain(p.Present, p.Values, vector)]
	return p
}

// PackedLen rounds a length up to whole words.
func PackedLen(length int) int { return (length + PackedWord - 1) / PackedWord * PackedWord }
