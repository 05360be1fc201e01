package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// zeroUnless emits the vector form of the loop in ../mask.go, for whole words.
func (s isa) zeroUnless() string {
	const word = 32
	TEXT("zeroUnless"+s.name, NOSPLIT, "func(x []float32, kept []uint32)")
	x, kept, left := Load(Param("x").Base(), GP64()), Load(Param("kept").Base(), GP64()), Load(Param("kept").Len(), GP64())
	shifts := s.vector()
	if !s.hasMasks() { // they take each lane's bit to its sign
		table := GLOBL("laneShifts", RODATA|NOPTR)
		for lane := range s.lanes {
			DATA(4*lane, U32(word-1-lane))
		}
		VMOVDQU(table, shifts)
	}
	JMP(LabelRef("test"))
	Label("word")
	for lane := 0; lane < word; lane += s.lanes {
		at, bits, v := Mem{Base: x, Disp: 4 * lane}, Mem{Base: kept, Disp: lane / 8}, s.vector()
		if s.hasMasks() {
			mask := K()
			KMOVW(bits, mask)
			VMOVUPS_Z(at, mask, v)
		} else {
			VPBROADCASTB(bits, v)
			VPSLLVD(shifts, v, v)
			VPSRAD(U8(word-1), v, v)
			VPAND(at, v, v)
		}
		VMOVUPS(v, at)
	}
	ADDQ(U32(4*word), x)
	ADDQ(U8(4), kept)
	Label("test")
	DECQ(left)
	JGE(LabelRef("word"))
	VZEROUPPER()
	RET()
	return "zeroUnless"
}
