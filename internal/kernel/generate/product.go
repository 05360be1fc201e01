package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The fields of the type strip in ../product.go, by offset. A test there holds the two together.
const (
	fieldC = 8 * iota
	fieldFrom
	fieldA
	fieldB
	fieldRows
	fieldSteps
	fieldCount
	fieldStride
	fieldFromStride
)

// productTiles emits one kernel per tile shape and returns the Go table of them.
func (s isa) productTiles() string {
	var table strings.Builder
	table.WriteString("[]stripFuncs{\n")
	for i, widest := range s.tileVectors {
		rows := i + 1
		fmt.Fprintf(&table, "{%s, []tileFuncs{", s.sift(rows))
		for vectors := 1; vectors <= widest; vectors++ {
			partial := s.productTile(rows, vectors, true)
			whole := partial // a full mask register costs nothing
			if !s.hasMasks() {
				whole = s.productTile(rows, vectors, false)
			}
			fmt.Fprintf(&table, "{%s, %s},", whole, partial)
		}
		table.WriteString("}},\n")
	}
	return table.String() + "}"
}

func field(strip Mem, offset int) reg.GPVirtual {
	value := GP64()
	MOVQ(strip.Offset(offset), value)
	return value
}

// rowsOfA returns a pointer to each of the strip's rows.
func rowsOfA(strip Mem, rows int) []reg.GPVirtual {
	a, offsets := field(strip, fieldA), field(strip, fieldRows)
	pointers := make([]reg.GPVirtual, rows)
	for r := range pointers {
		pointers[r] = GP64()
		MOVLQSX(Mem{Base: offsets, Disp: 4 * r}, pointers[r])
		LEAQ(Mem{Base: a, Index: pointers[r], Scale: 4}, pointers[r])
	}
	return pointers
}

// sift copies the steps at which any of the strip's rows is not zero. It has no branch to mispredict.
func (s isa) sift(rows int) string {
	name := fmt.Sprintf("sift%d%s", rows, s.name)
	TEXT(name, NOSPLIT, "func(strip, all *byte, count int)")
	strip := Mem{Base: argument("strip")}
	rowOfA, kept, count := rowsOfA(strip, rows), field(strip, fieldSteps), GP64()
	next, end := argument("all"), argument("count")
	LEAQ(Mem{Base: next, Index: end, Scale: 8}, end)
	XORQ(count, count)

	Label("step")
	step, bits := GP64(), GP32()
	MOVQ(Mem{Base: next}, step)
	MOVQ(step, Mem{Base: kept, Index: count, Scale: 8})
	inA := GP64()
	MOVL(Mem{Base: next}, inA.As32())
	MOVL(Mem{Base: rowOfA[0], Index: inA, Scale: 4}, bits)
	for _, row := range rowOfA[1:] {
		ORL(Mem{Base: row, Index: inA, Scale: 4}, bits)
	}
	ADDL(bits, bits) // drops the sign
	NEGL(bits)       // carries unless it is zero
	ADCQ(U8(0), count)
	ADDQ(U8(8), next)
	CMPQ(next, end)
	JNE(LabelRef("step"))
	MOVQ(count, strip.Offset(fieldCount))
	RET()
	return name
}

// mover loads and stores the vectors of a tile's row; the last one may be masked.
type mover struct {
	isa
	last int
	mask reg.Register // a mask register or, without those, a pointer to the mask; nil when every vector is whole
}

func (m mover) load(row Mem, v int, to reg.Register) {
	from := row.Offset(v * m.bytes())
	switch {
	case m.mask == nil || v != m.last:
		VMOVUPS(from, to)
	case m.hasMasks():
		VMOVUPS_Z(from, m.mask, to)
	default:
		VMOVUPS(Mem{Base: m.mask}, to)
		VMASKMOVPS(from, to, to)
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
		lanes := m.vector()
		VMOVUPS(Mem{Base: m.mask}, lanes)
		VMASKMOVPS(from, lanes, to)
	}
}

// loadMask reads the argument "mask", a vector of 0 and -1.
func (s isa) loadMask() reg.Register {
	pointer := argument("mask")
	if !s.hasMasks() {
		return pointer
	}
	lanes, mask := s.vector(), K()
	VMOVUPS(Mem{Base: pointer}, lanes)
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
	TEXT(name, NOSPLIT, "func(strip *byte, column, end int, mask *int32)")
	move := mover{isa: s, last: vectors - 1}
	if masked {
		move.mask = s.loadMask()
	}
	strip, column := Mem{Base: argument("strip")}, argument("column")
	rowOfA := rowsOfA(strip, rows)
	stepsEnd := field(strip, fieldSteps)
	LEAQ(Mem{Base: stepsEnd, Index: field(strip, fieldCount), Scale: 8}, stepsEnd)

	Label("block")
	sums := s.registers(rows, vectors)
	from := field(strip, fieldFrom)
	ADDQ(column, from)
	for r := range rows {
		for v := range vectors {
			move.load(Mem{Base: from}, v, sums[r][v])
		}
		ADDQ(strip.Offset(fieldFromStride), from)
	}
	b, step := field(strip, fieldB), field(strip, fieldSteps)
	ADDQ(column, b)
	JMP(LabelRef("test"))

	Label("step")
	inA, inB := GP64(), GP64()
	MOVL(Mem{Base: step}, inA.As32())
	MOVL(Mem{Base: step, Disp: 4}, inB.As32())
	s.multiply(sums, move, rowOfA, inA, Mem{Base: b, Index: inB, Scale: 4})
	ADDQ(U8(8), step)
	Label("test")
	CMPQ(step, stepsEnd)
	JNE(LabelRef("step"))

	c := field(strip, fieldC)
	ADDQ(column, c)
	for r := range rows {
		for v := range vectors {
			move.store(sums[r][v], Mem{Base: c}, v)
		}
		ADDQ(strip.Offset(fieldStride), c)
	}
	ADDQ(U32(vectors*s.bytes()), column)
	CMPQ(column, address("end"))
	JLT(LabelRef("block"))
	VZEROUPPER()
	RET()
	return name
}

// multiply adds the outer product of a column of a and a row of b to the sums.
// It holds the shorter of the two in registers, and streams the other past them.
func (s isa) multiply(sums [][]reg.VecVirtual, move mover, rowOfA []reg.GPVirtual, inA reg.Register, rowOfB Mem) {
	rows, vectors := len(sums), len(sums[0])
	left, right := s.registers(1, rows)[0], s.registers(1, vectors)[0]
	loadLeft := func(r int) { VBROADCASTSS(Mem{Base: rowOfA[r], Index: inA, Scale: 4}, left[r]) }
	loadRight := func(v int) { move.load(rowOfB, v, right[v]) }
	for i := range min(rows, vectors) {
		if rows < vectors {
			loadLeft(i)
		} else {
			loadRight(i)
		}
	}
	for j := range max(rows, vectors) {
		if rows < vectors {
			loadRight(j)
		} else {
			loadLeft(j)
		}
		for i := range min(rows, vectors) {
			r, v := j, i
			if rows < vectors {
				r, v = i, j
			}
			VFMADD231PS(right[v], left[r], sums[r][v])
		}
	}
}
