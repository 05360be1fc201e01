package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The arguments are described at dotFunc in ../dot.go.
const (
	dotSignature = "func(c, a, b *float32, cStride, stride, blocks int, mask *int32)"
	dotColumns   = 4
)

func (s isa) dotTiles() string {
	var names []string
	for rows := 1; rows <= s.dotRows; rows++ {
		names = append(names, s.dotTile(rows))
	}
	return "[]dotFunc{" + strings.Join(names, ", ") + "}"
}

// dotTile takes the dot products of some rows of a with four rows of b at a time.
func (s isa) dotTile(rows int) string {
	name := fmt.Sprintf("dot%d%s", rows, s.name)
	TEXT(name, NOSPLIT, dotSignature)
	stride := argument("stride")
	rowOfA, rowOfB := rowPointers("a", rows, stride), rowPointers("b", dotColumns, stride)
	c, last := argument("c"), GP64()
	LEAQ(Mem{Base: stride, Disp: -s.bytes()}, last)

	Label("block")
	sums := s.registers(rows, dotColumns)
	at := GP64()
	multiply := func(keep *Mem) {
		left := s.registers(1, rows)[0]
		for r := range rows {
			VMOVUPS(Mem{Base: rowOfA[r], Index: at, Scale: 1}, left[r])
			if keep != nil {
				VANDPS(*keep, left[r], left[r])
			}
		}
		for j := range dotColumns {
			right := s.vector()
			VMOVUPS(Mem{Base: rowOfB[j], Index: at, Scale: 1}, right)
			for r := range rows {
				if keep != nil {
					VMULPS(right, left[r], sums[r][j])
				} else {
					VFMADD231PS(right, left[r], sums[r][j])
				}
			}
		}
	}
	Comment("The last vector first, less the lanes that it shares with the one before.")
	MOVQ(last, at)
	multiply(&Mem{Base: argument("mask")})
	XORQ(at, at)
	JMP(LabelRef("test"))
	Label("step")
	multiply(nil)
	ADDQ(U32(s.bytes()), at)
	Label("test")
	CMPQ(at, last)
	JLT(LabelRef("step"))

	out := GP64()
	MOVQ(c, out)
	for r := range rows {
		VMOVUPS(s.totals(sums[r]), Mem{Base: out})
		ADDQ(address("cStride"), out)
	}
	ADDQ(U32(4*dotColumns), c)
	MOVQ(address("stride"), out)
	for _, row := range rowOfB {
		LEAQ(Mem{Base: row, Index: out, Scale: dotColumns}, row)
	}
	DECQ(address("blocks"))
	JNZ(LabelRef("block"))
	VZEROUPPER()
	RET()
	return name
}

func rowPointers(first string, count int, stride reg.Register) []reg.Register {
	rows := []reg.Register{argument(first)}
	for len(rows) < count {
		next := GP64()
		LEAQ(Mem{Base: rows[len(rows)-1], Index: stride, Scale: 1}, next)
		rows = append(rows, next)
	}
	return rows
}

// totals adds up each of four vectors and returns the four totals in one
// register. It avoids VHADDPS, which cannot reach the upper 16 registers.
func (s isa) totals(v []reg.VecVirtual) reg.Register {
	t := s.vector()
	for _, pair := range [][]reg.VecVirtual{v[:2], v[2:]} {
		VUNPCKLPS(pair[1], pair[0], t)
		VUNPCKHPS(pair[1], pair[0], pair[0])
		VADDPS(t, pair[0], pair[0])
	}
	VUNPCKLPD(v[2], v[0], t)
	VUNPCKHPD(v[2], v[0], v[0])
	VADDPS(t, v[0], v[0])
	if s.hasMasks() {
		VEXTRACTF32X8(U8(1), v[0], t.AsY())
		VADDPS(t.AsY(), v[0].AsY(), v[0].AsY())
		VEXTRACTF32X4(U8(1), v[0].AsY(), t.AsX())
	} else {
		VEXTRACTF128(U8(1), v[0], t.AsX())
	}
	VADDPS(t.AsX(), v[0].AsX(), v[0].AsX())
	return v[0].AsX()
}
