package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// compressor appends the words of a vector that some bits select. It stores a whole vector.
type compressor struct {
	isa
	orders reg.Register // without masks: a permutation for each choice of four words
}

var orderTable *Mem

func (s isa) compressor() compressor {
	if s.hasMasks() {
		return compressor{isa: s}
	}
	if orderTable == nil {
		orderTable = new(GLOBL("compressOrders", RODATA|NOPTR))
		for choice := range 16 {
			var order []int
			for word := range 4 {
				if choice>>word&1 == 1 {
					order = append(order, word)
				}
			}
			for i, word := range append(order, 0, 0, 0, 0)[:4] {
				DATA(32*choice+8*i, U64(2*word|(2*word+1)<<32))
			}
		}
	}
	orders := GP64()
	LEAQ(*orderTable, orders)
	return compressor{s, orders}
}

func (c compressor) words() int { return c.lanes / 2 }

// zeros returns a bit for each word that is zero.
func (c compressor) zeros(v, zero reg.VecVirtual) reg.GPVirtual {
	bits := GP64()
	if c.hasMasks() {
		mask := K()
		VPCMPEQQ(zero, v, mask)
		KMOVB(mask, bits.As32())
	} else {
		equal := c.vector()
		VPCMPEQQ(zero, v, equal)
		VMOVMSKPD(equal, bits.As32())
	}
	return bits
}

func (c compressor) invert(bits reg.GPVirtual) { XORQ(U32(1<<c.words()-1), bits) }

func (c compressor) appendTo(end reg.Register, v reg.VecVirtual, bits reg.GPVirtual) {
	chosen, scratch := c.vector(), GP64()
	if c.hasMasks() {
		mask := K()
		KMOVB(bits.As32(), mask)
		VPCOMPRESSQ_Z(v, mask, chosen)
	} else {
		IMUL3Q(U8(32), bits, scratch)
		VMOVDQU(Mem{Base: c.orders, Index: scratch, Scale: 1}, chosen)
		VPERMD(v, chosen, chosen)
	}
	VMOVUPS(chosen, Mem{Base: end})
	POPCNTQ(bits, scratch)
	LEAQ(Mem{Base: end, Index: scratch, Scale: 8}, end)
}

// deal and drain emit the vector versions of the loops in ../compress.go.
func (s isa) deal() string {
	l := s.begin("deal", "func(x, ones, zeros []uint64, sides []uint8) int", "x ones zeros sides", "")
	c, zero, ones := s.compressor(), s.zero(), l.slices["ones"]
	l.each(func() {
		for first := 0; first < s.lanes; first += c.words() {
			v, sides := s.vector(), s.vector()
			VMOVUPS(Mem{Base: l.slices["x"], Index: l.index, Scale: 8, Disp: 8 * first}, v)
			VPMOVZXBQ(Mem{Base: l.slices["sides"], Index: l.index, Scale: 1, Disp: first}, sides)
			bits := c.zeros(sides, zero)
			c.appendTo(l.slices["zeros"], v, bits)
			c.invert(bits)
			c.appendTo(ones, v, bits)
		}
	})
	SUBQ(Load(Param("ones").Base(), GP64()), ones)
	SHRQ(U8(3), ones)
	Store(ones, ReturnIndex(0))
	VZEROUPPER()
	RET()
	return "deal"
}

func (s isa) drain() string {
	const drained = 64
	TEXT("drain"+s.name, NOSPLIT, "func(dst *int64, x *[64]int64) uint64")
	c, zero, dst, x, marks := s.compressor(), s.zero(), argument("dst"), argument("x"), GP64()
	XORQ(marks, marks)
	for first := 0; first < drained; first += c.words() {
		v, at := s.vector(), Mem{Base: x, Disp: 8 * first}
		VMOVUPS(at, v)
		VMOVUPS(zero, at)
		bits := c.zeros(v, zero)
		c.invert(bits)
		c.appendTo(dst, v, bits)
		SHLQ(U8(first), bits)
		ORQ(bits, marks)
	}
	Store(marks, ReturnIndex(0))
	VZEROUPPER()
	RET()
	return "drain"
}
