package kernel

import "math/bits"

// Deal copies each word of x to the front of ones if its side is 1, and of zeros if that is 0. It returns the
// number of the first kind. It may write to all of their first len(x) words. ones may start at x, or before it.
func Deal(ones, zeros, x []uint64, sides []uint8) (count int) {
	n := whole(len(x))
	if active.deal == nil {
		return deal(ones, zeros, x, sides)
	}
	count = active.deal(x[:n], ones[:n], zeros[:n], sides[:n])
	return count + deal(ones[count:], zeros[n-count:], x[n:], sides[n:])
}

//go:noinline
func deal(ones, zeros, x []uint64, sides []uint8) (count int) {
	sides = sides[:len(x)]
	for i, word := range x {
		ones[count], zeros[i-count] = word, word
		count += int(sides[i])
	}
	return count
}

// Drained is the number of words that Drain takes.
const Drained = 64

// Drain moves the words that are not zero to the front of dst, and leaves x all zeros. It returns
// a bit for each of them. It may write to all of dst's first Drained words.
func Drain(dst []int64, x *[Drained]int64) (marks uint64) {
	if active.drain != nil && len(dst) >= Drained {
		return active.drain(&dst[0], x)
	}
	for i := 0; i < Drained; i += 4 {
		four := (*[4]int64)(x[i:])
		marks = marks>>4 | isSet(four[0])>>3 | isSet(four[1])>>2 | isSet(four[2])>>1 | isSet(four[3])
	}
	if marks == 1<<Drained-1 {
		copy(dst[:Drained], x[:])
		clear(x[:])
		return marks
	}
	for rest, count := marks, 0; rest != 0; rest, count = rest&(rest-1), count+1 {
		i := bits.TrailingZeros64(rest) % Drained
		dst[count], x[i] = x[i], 0
	}
	return marks
}

// isSet has its top bit set unless v is zero, and no other.
func isSet(v int64) uint64 { return uint64(v|-v) & (1 << 63) }
