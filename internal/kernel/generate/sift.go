package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sift lists, for each strip, the steps at which any of its rows is not zero. It has no branch to mispredict.
func (s isa) sift(rows int) string {
	name := fmt.Sprintf("sift%d%s", rows, s.name)
	TEXT(name, NOSPLIT, "func(band, all, room *byte, count, adjacent int)")
	loop, room, c, zero := newStrips(rows), argument("room"), s.compressor(), s.zero()
	end, vectorsEnd := AllocLocal(8), AllocLocal(8)
	endOf := func(count reg.Register, into Mem) {
		at := argument("all")
		LEAQ(Mem{Base: at, Index: count, Scale: 8}, at)
		MOVQ(at, into)
	}
	adjacent := argument("adjacent")
	ANDQ(I32(-c.words()), adjacent)
	endOf(adjacent, vectorsEnd)
	endOf(argument("count"), end)
	loop.each(func(rowOfA []reg.GPVirtual) {
		next, inA := argument("all"), GP64()
		MOVQ(room, Mem{Base: load(loop.list)})
		JMP(LabelRef("vectors"))
		Label("vector")
		half, steps, bits := map[bool]func() reg.VecVirtual{true: YMM, false: XMM}[s.hasMasks()](), s.vector(), GP64()
		MOVL(Mem{Base: next}, inA.As32())
		VMOVUPS(Mem{Base: rowOfA[0], Index: inA, Scale: 4}, half)
		for _, row := range rowOfA[1:] {
			VORPS(Mem{Base: row, Index: inA, Scale: 4}, half, half)
		}
		VPADDD(half, half, half) // drops the sign
		VPCMPEQD(map[bool]reg.Register{true: zero.AsY(), false: zero.AsX()}[s.hasMasks()], half, half)
		VMOVMSKPS(half, bits.As32())
		c.invert(bits)
		VMOVUPS(Mem{Base: next}, steps)
		c.appendTo(room, steps, bits)
		ADDQ(U8(s.bytes()), next)
		Label("vectors")
		CMPQ(next, vectorsEnd)
		JNE(LabelRef("vector"))

		kept := GP64()
		XORQ(kept, kept)
		JMP(LabelRef("steps"))
		Label("step")
		step, ored := GP64(), GP32()
		MOVQ(Mem{Base: next}, step)
		MOVL(step.As32(), inA.As32())
		MOVL(Mem{Base: rowOfA[0], Index: inA, Scale: 4}, ored)
		for _, row := range rowOfA[1:] {
			ORL(Mem{Base: row, Index: inA, Scale: 4}, ored)
		}
		MOVQ(step, Mem{Base: room, Index: kept, Scale: 8})
		ADDL(ored, ored)
		NEGL(ored) // carries unless it is zero
		ADCQ(U8(0), kept)
		ADDQ(U8(8), next)
		Label("steps")
		CMPQ(next, end)
		JNE(LabelRef("step"))
		LEAQ(Mem{Base: room, Index: kept, Scale: 8}, room)
		MOVQ(room, Mem{Base: load(loop.list), Disp: 8})
	})
	VZEROUPPER()
	RET()
	return name
}

// siftPairs is sift for strips of two rows that all lie side by side. A word of a vector
// is then one strip at one step, and the same word of another gathers a bit for each step.
func (s isa) siftPairs() string {
	name := "siftPairs" + s.name
	TEXT(name, NOSPLIT, "func(band, all, room *byte, count, adjacent int)")
	band, all, room, count := Mem{Base: argument("band")}, argument("all"), argument("room"), argument("count")
	c, zero, bitmaps := s.compressor(), s.zero(), AllocLocal(s.bytes())
	a, list, toCome, row := load(band.Offset(fieldA)), load(band.Offset(fieldLists)), load(band.Offset(fieldStrips)), GP64()
	MOVLQSX(Mem{Base: load(band.Offset(fieldRows))}, row)
	LEAQ(Mem{Base: a, Index: row, Scale: 4}, a)
	one := s.vector()
	VPBROADCASTQ(constant(1), one)

	Label("strips")
	gathered, q, inA := s.zero(), GP64(), GP64()
	MOVQ(count, q)
	Label("step")
	v := s.vector()
	MOVL(Mem{Base: all, Index: q, Scale: 8, Disp: -8}, inA.As32())
	VMOVUPS(Mem{Base: a, Index: inA, Scale: 4}, v)
	VPADDD(v, v, v) // drops the signs
	VPADDQ(gathered, gathered, gathered)
	if s.hasMasks() {
		VPMINUQ(one, v, v)
	} else {
		VPCMPEQQ(zero, v, v)
		VPADDQ(one, v, v)
	}
	VPADDQ(v, gathered, gathered)
	DECQ(q)
	JNZ(LabelRef("step"))
	VMOVUPS(gathered, bitmaps)

	strip, bitmap, bits := GP64(), GP64(), GP64()
	XORQ(strip, strip)
	Label("strip")
	MOVQ(bitmaps.Idx(strip, 8), bitmap)
	MOVQ(room, Mem{Base: list})
	XORQ(q, q)
	Label("vector")
	MOVQ(bitmap, bits)
	ANDQ(U32(1<<c.words()-1), bits)
	SHRQ(U8(c.words()), bitmap)
	VMOVUPS(Mem{Base: all, Index: q, Scale: 8}, v)
	c.appendTo(room, v, bits)
	ADDQ(U8(c.words()), q)
	CMPQ(q, count)
	JLT(LabelRef("vector"))
	MOVQ(room, Mem{Base: list, Disp: 8})
	ADDQ(U8(listBytes), list)
	INCQ(strip)
	CMPQ(strip, U8(c.words()))
	JLT(LabelRef("strip"))

	ADDQ(U8(s.bytes()), a)
	SUBQ(U8(c.words()), toCome)
	JNZ(LabelRef("strips"))
	VZEROUPPER()
	RET()
	return name
}
