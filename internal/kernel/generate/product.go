package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The arguments are described at tileFunc in ../product.go.
const tileSignature = "func(c, from, a, b *float32, rows, lastCol *int32, k, stride, fromStride, width, ahead int, mask *int32)"

// productTiles emits one kernel per tile shape and returns the Go table of them.
func (s isa) productTiles() string {
	var table strings.Builder
	table.WriteString("[][]tileFuncs{\n")
	for rows := 1; rows <= s.tileRows; rows++ {
		table.WriteString("{")
		for vectors := 1; vectors <= s.tileVectors; vectors++ {
			partial := s.productTile(rows, vectors, true)
			whole := partial // a full mask register costs nothing
			if !s.hasMasks() {
				whole = s.productTile(rows, vectors, false)
			}
			fmt.Fprintf(&table, "{%s, %s},", whole, partial)
		}
		table.WriteString("},\n")
	}
	return table.String() + "}"
}

// mover loads and stores the vectors of a tile's row; the last one may be masked.
type mover struct {
	isa
	last int
	mask reg.Register // nil when every vector is whole
}

func (m mover) load(row Mem, v int, to reg.Register) {
	from := row.Offset(v * m.bytes())
	switch {
	case m.mask == nil || v != m.last:
		VMOVUPS(from, to)
	case m.hasMasks():
		VMOVUPS_Z(from, m.mask, to)
	default:
		VMASKMOVPS(from, m.mask, to)
	}
}

func (m mover) store(from reg.Register, row Mem, v int) {
	to := row.Offset(v * m.bytes())
	switch {
	case m.mask == nil || v != m.last:
		VMOVUPS(from, to)
	case m.hasMasks():
		VMOVUPS(from, m.mask, to)
	default:
		VMASKMOVPS(from, m.mask, to)
	}
}

// loadMask reads the argument "mask", a vector of 0 and -1.
func (s isa) loadMask() reg.Register {
	lanes := s.vector()
	VMOVUPS(Mem{Base: argument("mask")}, lanes)
	if !s.hasMasks() {
		return lanes
	}
	mask := K()
	VPMOVD2M(lanes, mask)
	return mask
}

func (s isa) registers(rows, columns int) [][]reg.VecVirtual {
	grid := make([][]reg.VecVirtual, rows)
	for r := range grid {
		for range columns {
			grid[r] = append(grid[r], s.vector())
		}
	}
	return grid
}

// productTile holds a rows x vectors block of c in registers for the whole
// inner dimension, then moves right to the next block of the same rows.
func (s isa) productTile(rows, vectors int, masked bool) string {
	name := fmt.Sprintf("tile%dx%d%s", rows, vectors, s.name)
	if masked {
		name += "Masked"
	}
	TEXT(name, NOSPLIT, tileSignature)
	move := mover{isa: s, last: vectors - 1}
	if masked {
		move.mask = s.loadMask()
	}
	a, offsets := argument("a"), argument("rows")
	rowOfA := make([]reg.GPVirtual, rows)
	for r := range rowOfA {
		rowOfA[r] = GP64()
		MOVLQSX(Mem{Base: offsets, Disp: 4 * r}, rowOfA[r])
		LEAQ(Mem{Base: a, Index: rowOfA[r], Scale: 4}, rowOfA[r])
	}
	lastCol, stride, ahead, column := argument("lastCol"), argument("stride"), argument("ahead"), GP64()
	XORQ(column, column)

	Label("block")
	sums := s.registers(rows, vectors)
	from := argument("from")
	ADDQ(column, from)
	for r := range rows {
		for v := range vectors {
			move.load(Mem{Base: from}, v, sums[r][v])
		}
		ADDQ(address("fromStride"), from)
	}
	b, p := argument("b"), argument("k")
	ADDQ(column, b)
	NEGQ(p)

	Label("step")
	offset := GP64()
	MOVLQSX(Mem{Base: lastCol, Index: p, Scale: 4, Disp: 4}, offset)
	rowOfB := s.registers(1, vectors)[0]
	for v := range vectors {
		move.load(Mem{Base: b}, v, rowOfB[v])
	}
	for line := 0; line < vectors*s.bytes(); line += 64 {
		PREFETCHT0(Mem{Base: b, Index: ahead, Scale: 1, Disp: line})
	}
	for r := range rows {
		scalar := s.vector()
		VBROADCASTSS(Mem{Base: rowOfA[r], Index: offset, Scale: 4}, scalar)
		for v := range vectors {
			VFMADD231PS(rowOfB[v], scalar, sums[r][v])
		}
	}
	ADDQ(stride, b)
	INCQ(p)
	JNZ(LabelRef("step"))

	c := argument("c")
	ADDQ(column, c)
	for r := range rows {
		for v := range vectors {
			move.store(sums[r][v], Mem{Base: c}, v)
		}
		ADDQ(stride, c)
	}
	ADDQ(U32(vectors*s.bytes()), column)
	CMPQ(column, address("width"))
	JLT(LabelRef("block"))
	VZEROUPPER()
	RET()
	return name
}
