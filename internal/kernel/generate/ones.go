package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// onesKernel emits the onesFunc of ../ones.go, which both paths share. Each turn looks at 64 bytes as bitmaps
// of their kinds, finds in those the ends of up to eight sound pairs, and converts the eight bytes before each colon.
func onesKernel() string {
	const name = "onesAVX2"
	TEXT(name, NOSPLIT, "func(indices *uint32, room int, text *byte, at, last int) (count, next int)")
	space, colon, one := repeated(' '*eachByte), repeated(':'*eachByte), repeated('1'*eachByte)
	digitBias, digitLimit := repeated((0x7f-'9')*eachByte), repeated((0x7f-10)*eachByte)
	lineEndTable := repeated(0xffff_0dff_ff0a_ffff)
	indices, text, at, count := argument("indices"), argument("text"), argument("at"), GP64()
	XORQ(count, count)

	Label("window")
	window, halves := Mem{Base: text, Index: at, Scale: 1}, [2]reg.VecVirtual{YMM(), YMM()}
	VMOVDQU(window, halves[0])
	VMOVDQU(window.Offset(32), halves[1])
	bitmap := func(test func(half, result reg.VecVirtual)) reg.GPVirtual {
		bits := [2]reg.GPVirtual{GP64(), GP64()}
		for i, half := range halves {
			result := YMM()
			test(half, result)
			VPMOVMSKB(result, bits[i].As32())
		}
		SHLQ(U8(32), bits[1])
		ORQ(bits[1], bits[0])
		return bits[0]
	}
	equal := func(to reg.VecVirtual) reg.GPVirtual {
		return bitmap(func(half, result reg.VecVirtual) { VPCMPEQB(to, half, result) })
	}
	digits := bitmap(func(half, result reg.VecVirtual) {
		VPADDB(digitBias, half, result)
		VPCMPGTB(digitLimit, result, result)
	})
	lineEnds := bitmap(func(half, result reg.VecVirtual) { // a byte that finds itself in the table
		VPSHUFB(half, lineEndTable, result)
		VPCMPEQB(half, result, result)
	})
	ends := soundEnds(digits, equal(space), equal(colon), equal(one), lineEnds)
	JZ(LabelRef("done"))

	rest, base, words := GP64(), GP64(), [2]reg.VecVirtual{YMM(), YMM()}
	MOVQ(ends, rest)
	LEAQ(window.Offset(-len("12345678:1")), base)
	for _, word := range words {
		high := XMM()
		for _, part := range []reg.Register{word.AsX(), high} {
			for lane := range 2 {
				end := GP64()
				TZCNTQ(rest, end)
				BLSRQ(rest, rest)
				if lane == 0 {
					VMOVQ(Mem{Base: base, Index: end, Scale: 1}, part)
				} else {
					VPINSRQ(U8(1), Mem{Base: base, Index: end, Scale: 1}, part, part)
				}
			}
		}
		VINSERTI128(U8(1), high, word, word)
		toFourDigits(word, space)
	}
	VPACKUSDW(words[1], words[0], words[0])
	VPMADDWD(constant(0x0001_2710_0001_2710), words[0], words[0])
	VPERMQ(U8(0b11_01_10_00), words[0], words[0])
	VMOVDQU(words[0], Mem{Base: indices, Index: count, Scale: 4})

	XORQ(rest, ends)
	POPCNTQ(ends, rest)
	ADDQ(rest, count)
	BSRQ(ends, ends)
	ADDQ(ends, at)
	CMPB(window, U8(' '))
	JNE(LabelRef("done"))
	CMPQ(count, address("room"))
	JGT(LabelRef("done"))
	CMPQ(at, address("last"))
	JLE(LabelRef("window"))
	Label("done")
	Store(count, ReturnIndex(0))
	Store(at, ReturnIndex(1))
	VZEROUPPER()
	RET()
	return name
}

// soundEnds returns the bytes that follow each pair before the first fault, and sets the zero flag if there are none.
func soundEnds(digits, spaces, colons, ones, lineEnds reg.GPVirtual) reg.GPVirtual {
	shifted := func(bits reg.GPVirtual, by uint8) reg.GPVirtual {
		result := GP64()
		MOVQ(bits, result)
		SHLQ(U8(by), result)
		return result
	}
	// Each fault is marked at the byte that makes it certain.
	afterColon := shifted(colons, 1)
	faults := GP64()
	ANDNQ(afterColon, ones, faults) // a value that does not start with 1

	ends := shifted(afterColon, 1)
	starts := GP64()
	LEAQ(Mem{Base: ends, Disp: 1}, starts)
	XORQ(spaces, starts) // a space that starts no pair, or none where one is due
	ORQ(starts, faults)

	empty := shifted(spaces, 1)
	ANDQ(colons, empty)
	ORQ(empty, faults)

	ORQ(spaces, lineEnds)
	ANDQ(lineEnds, ends)
	ORQ(digits, spaces)
	ORQ(colons, spaces)
	NOTQ(spaces) // any other byte
	ORQ(spaces, faults)

	for _, by := range []uint8{1, 2, 4, 1} { // to runs of 2, 4, 8 and 9
		ANDQ(shifted(digits, by), digits)
	}
	ORQ(digits, faults)

	BLSMSKQ(faults, faults) // up to and with the first, which may be a line's end
	ANDQ(faults, ends)
	return ends
}

// toFourDigits turns each eight bytes, which end in a space and a number, into the values of their two halves.
func toFourDigits(words, space reg.VecVirtual) {
	before, moved := YMM(), YMM()
	VPCMPEQB(space, words, before)
	for _, by := range []uint8{8, 16, 32} {
		VPSRLQ(U8(by), before, moved)
		VPOR(moved, before, before)
	}
	VPANDN(words, before, words)
	VPAND(constant(0x0f*eachByte), words, words)
	VPMADDUBSW(constant(0x010a_010a_010a_010a), words, words)
	VPMADDWD(constant(0x0001_0064_0001_0064), words, words)
}

const eachByte = 0x0101010101010101

var constants = map[uint64]Mem{}

// constant is 32 bytes of memory that repeat a word.
func constant(word uint64) Mem {
	if _, known := constants[word]; !known {
		constants[word] = GLOBL(fmt.Sprintf("repeated%016x", word), RODATA|NOPTR)
		for i := range 4 {
			DATA(8*i, U64(word))
		}
	}
	return constants[word]
}

func repeated(word uint64) reg.VecVirtual {
	v := YMM()
	VMOVDQU(constant(word), v)
	return v
}
