package tensor

import (
	"errors"
	"math/bits"
)

// Packed is a vector of integers, in words of 64, that travels without its zeros.
type Packed struct {
	// Present has a bit for each element, set where Values holds it. When nil, Values holds them all.
	Present []int64 `json:"present"`
	Values  []int64 `json:"values"`
}

// PackedWord is the number of elements that one word of Packed.Present covers.
const PackedWord = 64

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
		for i, v := range p.Values {
			total[i] += v
		}
		return
	}
	next := 0
	for w, word := range p.Present {
		into := (*[PackedWord]int64)(total[w*PackedWord:])
		if word == -1 {
			for i, v := range (*[PackedWord]int64)(p.Values[next:]) {
				into[i] += v
			}
			next += PackedWord
			continue
		}
		for present := uint64(word); present != 0; present &= present - 1 {
			into[bits.TrailingZeros64(present)%PackedWord] += p.Values[next]
			next++
		}
	}
}

// Drain moves the elements of from that are not zero to the front of values, marks
// them in present, and returns their number. It leaves from all zeros.
func Drain(present, values, from []int64) (count int) {
	for w := range present {
		word, marks := (*[PackedWord]int64)(from[w*PackedWord:]), uint64(0)
		for i := 0; i < PackedWord; i += 4 {
			four := (*[4]int64)(word[i:])
			marks = marks>>4 | isSet(four[0])>>3 | isSet(four[1])>>2 | isSet(four[2])>>1 | isSet(four[3])
		}
		if present[w] = int64(marks); present[w] == -1 {
			count += copy(values[count:], word[:])
			clear(word[:])
			continue
		}
		for ; marks != 0; marks &= marks - 1 {
			i := bits.TrailingZeros64(marks) % PackedWord
			values[count], word[i] = word[i], 0
			count++
		}
	}
	return count
}

// isSet has its top bit set unless v is zero, and no other.
func isSet(v int64) uint64 { return uint64(v|-v) & (1 << 63) }

// Pack packs a vector whose length is a multiple of PackedWord, and leaves it all zeros.
func Pack(vector []int64) Packed {
	p := Packed{Present: make([]int64, len(vector)/PackedWord), Values: make([]int64, len(vector))}
	p.Values = p.Values[:Drain(p.Present, p.Values, vector)]
	return p
}

// PackedLen rounds a length up to whole words.
func PackedLen(length int) int { return (length + PackedWord - 1) / PackedWord * PackedWord }
