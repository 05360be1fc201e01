package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The fields of the type band in ../product.go, by offset.
const (
	fieldC = 8 * iota
	fieldFrom
	fieldA
	fieldB
	fieldRows
	fieldLists
	fieldStrips
	fieldStride
	fieldFromStride
)

// listBytes is the size of the type list there: two pointers.
const listBytes = 16

// productTiles emits one kernel per tile shape and returns the Go table of them.
func (s isa) productTiles() string {
	var table strings.Builder
	table.WriteString("[]stripFuncs{\n")
	for i, widest := range s.tileVectors {
		rows := i + 1
		fmt.Fprintf(&table, "{%s, []tileFuncs{", s.sift(rows))
		for vectors := 1; vectors <= widest; vectors++ {
			table.WriteString(s.wholeAndPartial(func(masked bool) string { return s.productTile(rows, vectors, masked) }))
		}
		table.WriteString("}},\n")
	}
	return table.String() + "}"
}

// wholeAndPartial returns a tileFuncs of ../product.go.
func (s isa) wholeAndPartial(emit func(masked bool) string) string {
	partial := emit(true)
	whole := partial // a full mask register costs nothing
	if !s.hasMasks() {
		whole = emit(false)
	}
	return fmt.Sprintf("{%s, %s},", whole, partial)
}

// beginTile starts a tileFunc.
func (s isa) beginTile(shape string, vectors int, masked bool) (name string, move mover) {
	if name = shape + s.name; masked {
		name += "Masked"
	}
	TEXT(name, NOSPLIT, "func(band *byte, column, end int, mask *int32)")
	if move = (mover{isa: s, last: vectors - 1}); masked {
		move.mask = s.loadMask()
	}
	return name, move
}

func load(from Mem) reg.GPVirtual {
	value := GP64()
	MOVQ(from, value)
	return value
}

// strips is the loop over a band's strips. Its state is on the stack, since tall tiles need every register.
type strips struct {
	band               Mem
	height             int
	rows, list, toCome Mem
}

func (l *strips) local(field int) Mem {
	slot := AllocLocal(8)
	MOVQ(load(l.band.Offset(field)), slot)
	return slot
}

func newStrips(height int) *strips {
	l := &strips{band: Mem{Base: argument("band")}, height: height}
	l.rows, l.list, l.toCome = l.local(fieldRows), l.local(fieldLists), l.local(fieldStrips)
	return l
}

// each runs body once per strip, with a pointer to each of its rows of a.
func (l *strips) each(body func(rowOfA []reg.GPVirtual)) {
	Label("strip")
	a, offsets := load(l.band.Offset(fieldA)), load(l.rows)
	rowOfA := make([]reg.GPVirtual, l.height)
	for r := range rowOfA {
		rowOfA[r] = GP64()
		MOVLQSX(Mem{Base: offsets, Disp: 4 * r}, rowOfA[r])
		LEAQ(Mem{Base: a, Index: rowOfA[r], Scale: 4}, rowOfA[r])
	}
	body(rowOfA)
	ADDQ(U8(4*l.height), l.rows)
	ADDQ(U8(listBytes), l.list)
	DECQ(l.toCome)
	JNZ(LabelRef("strip"))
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

func (m mover) store(row Mem, v int, from reg.Register) {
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
	name, move := s.beginTile(fmt.Sprintf("tile%dx%d", rows, vectors), vectors, masked)
	loop := newStrips(rows)
	c, from := loop.local(fieldC), loop.local(fieldFrom)
	stride, fromStride := loop.band.Offset(fieldStride), loop.band.Offset(fieldFromStride)
	sums := s.registers(rows, vectors)
	column := GP64()
	eachSum := func(first, stride Mem, visit func(row Mem, v int, sum reg.Register)) {
		row, step := load(first), load(stride)
		ADDQ(column, row)
		for r := range rows {
			for v := range vectors {
				visit(Mem{Base: row}, v, sums[r][v])
			}
			if r < rows-1 {
				ADDQ(step, row)
			}
		}
	}

	loop.each(func(rowOfA []reg.GPVirtual) {
		Load(Param("column"), column)
		Label("tile")
		eachSum(from, fromStride, move.load)
		s.steps(sums, move, rowOfA, loop, column)
		eachSum(c, stride, move.store)
		ADDQ(U32(vectors*s.bytes()), column)
		CMPQ(column, address("end"))
		JLT(LabelRef("tile"))
		for _, pair := range [][2]Mem{{c, stride}, {from, fromStride}} {
			distance := GP64()
			IMUL3Q(U8(rows), pair[1], distance)
			ADDQ(distance, pair[0])
		}
	})
	VZEROUPPER()
	RET()
	return name
}

// steps runs one tile through its strip's list.
func (s isa) steps(sums [][]reg.VecVirtual, move mover, rowOfA []reg.GPVirtual, loop *strips, column reg.Register) {
	list := Mem{Base: load(loop.list)}
	step, end, b := load(list), load(list.Offset(8)), load(loop.band.Offset(fieldB))
	ADDQ(column, b)
	CMPQ(step, end)
	JEQ(LabelRef("done"))
	Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []Op{U8(32)}})
	Label("step")
	inA, rowOfB := GP64(), GP64()
	MOVQ(Mem{Base: step}, rowOfB)
	MOVL(rowOfB.As32(), inA.As32())
	SHRQ(U8(32), rowOfB)
	LEAQ(Mem{Base: b, Index: rowOfB, Scale: 4}, rowOfB)
	s.multiply(sums, move, rowOfA, inA, Mem{Base: rowOfB})
	ADDQ(U8(8), step)
	CMPQ(step, end)
	JNE(LabelRef("step"))
	Label("done")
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
