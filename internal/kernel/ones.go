package kernel

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// onesFunc reads from onesBefore bytes before at to onesAfter bytes after last. It writes until it has passed room, and at most onesAtOnce further.
type onesFunc func(indices *uint32, room int, text *byte, at, last int) (count, next int)

const onesBefore, onesAfter, onesAtOnce = 8, 64, 8

// AppendOnes reads the indices of pairs such as " 12345:1", which have up to eight digits, and after them a space or a line's end.
// at is where a pair's space may be, and it returns the next such place. It may stop before any pair.
func AppendOnes(indices []uint32, text []byte, at int) ([]uint32, int) {
	if active.ones == nil || at < onesBefore || at+onesAfter > len(text) {
		return appendOnes(indices, text, at)
	}
	indices = slices.Grow(indices, 32*onesAtOnce)
	spare := indices[len(indices):cap(indices)]
	count, at := active.ones(&spare[0], len(spare)-onesAtOnce, &text[0], at, len(text)-onesAfter)
	return indices[:len(indices)+count], at
}

// appendOnes finds a pair's end and reads its index a word at a time, with no branch on their length.
func appendOnes(indices []uint32, text []byte, at int) ([]uint32, int) {
	const each, shortest, longest = 0x0101010101010101, len(" 1:1"), len(" 12345678:1")
	for at < len(text)-2*longest {
		pair := (*[2 * longest]byte)(text[at:])
		// Digits and the colon have this bit set, and spaces and line ends do not.
		more := uint(bits.TrailingZeros64(^binary.LittleEndian.Uint64(pair[shortest:])&(0x10*each)|1<<63)) / 8
		number := (binary.LittleEndian.Uint64(pair[1:]) ^ '0'*each) << ((56 - 8*more) & 63)
		end := binary.LittleEndian.Uint32(pair[2+more&7:])
		if pair[0] != ' ' || uint16(end) != ':'|'1'<<8 || !endsPair[uint8(end>>16)] || (number+(0x80-10)*each|number)&(0x80*each) != 0 {
			break
		}
		number = number * (1 + 10<<8) >> 8 & 0x00ff00ff00ff00ff
		number = number * (1 + 100<<16) >> 16 & 0x0000ffff0000ffff
		indices, at = append(indices, uint32(number*(1+10000<<32)>>32)), at+shortest+int(more)
	}
	return indices, at
}

var endsPair = [256]bool{' ': true, '\n': true, '\r': true}
