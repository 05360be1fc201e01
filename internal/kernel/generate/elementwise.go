package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// greater is a predicate of VCMPPS.
const greater = U8(0x1e)

// loop is a kernel over slices of one length, a multiple of the vector's.
type loop struct {
	isa
	index   reg.GPVirtual
	length  reg.Register
	slices  map[string]reg.Register
	scalars map[string]reg.Register // broadcast to every lane
}

func (s isa) begin(name, signature, slices, scalars string) *loop {
	TEXT(name+s.name, NOSPLIT, signature)
	l := &loop{isa: s, index: GP64(), slices: map[string]reg.Register{}, scalars: map[string]reg.Register{}}
	l.length = Load(Param(strings.Fields(slices)[0]).Len(), GP64())
	for name := range strings.FieldsSeq(slices) {
		l.slices[name] = Load(Param(name).Base(), GP64())
	}
	for name := range strings.FieldsSeq(scalars) {
		l.scalars[name] = s.vector()
		VBROADCASTSS(address(name), l.scalars[name])
	}
	return l
}

func (l *loop) each(body func()) {
	XORQ(l.index, l.index)
	JMP(LabelRef("test"))
	Label("step")
	body()
	ADDQ(U32(l.lanes), l.index)
	Label("test")
	CMPQ(l.index, l.length)
	JLT(LabelRef("step"))
}

func (l *loop) at(slice string) Mem { return Mem{Base: l.slices[slice], Index: l.index, Scale: 4} }

func (l *loop) load(slice string) reg.VecVirtual {
	v := l.vector()
	VMOVUPS(l.at(slice), v)
	return v
}

// scaled returns scalar * v in a new register.
func (l *loop) scaled(scalar string, v Op) reg.VecVirtual {
	product := l.vector()
	VMULPS(v, l.scalars[scalar], product)
	return product
}

// compare returns the lanes where "a predicate b" holds.
func (s isa) compare(a reg.Register, predicate U8, b Op) reg.Register {
	var mask reg.Register = s.vector()
	if s.hasMasks() {
		mask = K()
	}
	VCMPPS(predicate, b, a, mask)
	return mask
}

// replace sets the masked lanes of into from another register.
func (s isa) replace(into, mask, from reg.Register) {
	if s.hasMasks() {
		VMOVAPS(from, mask, into)
	} else {
		VBLENDVPS(mask, from, into, into)
	}
}

// elementwise emits the vector form of the loops in ../vector.go and ../optimizer.go, and returns their names.
func (s isa) elementwise() (names []string) {
	emit := func(name, slices, scalars string, body func(*loop)) {
		list := func(names string) string { return strings.ReplaceAll(names, " ", ", ") }
		l := s.begin(name, "func("+list(slices)+" []float32, "+list(scalars)+" float32)", slices, scalars)
		l.each(func() { body(l) })
		VZEROUPPER()
		RET()
		names = append(names, name)
	}
	emit("mix", "y x", "keep add", mix)
	emit("scaledDiff", "dst x y", "scale", scaledDiff)
	emit("gate", "dst x sign", "slope", gate)
	emit("adapt", "w squares direction gradient", "keep add rate eps", adapt)
	emit("adadelta", "w squares moves gradient", "keep add rate eps", adadelta)
	return append(names, s.widen(), s.finite(), s.zeroUnless(), s.words("addWords", VPADDQ), s.words("subtractWords", VPSUBQ), s.deal(), s.drain())
}

func mix(l *loop) {
	y := l.scaled("keep", l.at("y"))
	VFMADD231PS(l.at("x"), l.scalars["add"], y)
	VMOVUPS(y, l.at("y"))
}

func scaledDiff(l *loop) {
	x := l.load("x")
	VSUBPS(l.at("y"), x, x)
	VMOVUPS(l.scaled("scale", x), l.at("dst"))
}

func gate(l *loop) {
	x := l.load("x")
	out := l.scaled("slope", x)
	l.replace(out, l.compare(l.load("sign"), greater, l.zero()), x)
	VMOVUPS(out, l.at("dst"))
}

// averageSquare sets slice = keep*slice + add*v*v and returns the new value.
func (l *loop) averageSquare(slice string, v reg.Register) reg.VecVirtual {
	average := l.scaled("keep", l.at(slice))
	VFMADD231PS(l.scaled("add", v), v, average)
	VMOVUPS(average, l.at(slice))
	return average
}

// descend sets w -= rate*move.
func (l *loop) descend(move reg.Register) {
	w := l.load("w")
	VFNMADD231PS(move, l.scalars["rate"], w)
	VMOVUPS(w, l.at("w"))
}

func adapt(l *loop) {
	move := l.load("direction")
	root := l.averageSquare("squares", l.load("gradient"))
	VSQRTPS(root, root)
	VADDPS(l.scalars["eps"], root, root)
	VDIVPS(root, move, move)
	l.descend(move)
}

func adadelta(l *loop) {
	gradient, move := l.load("gradient"), l.load("moves")
	squares := l.averageSquare("squares", gradient)
	VADDPS(l.scalars["eps"], squares, squares)
	VADDPS(l.scalars["eps"], move, move)
	VDIVPS(squares, move, move)
	VSQRTPS(move, move)
	VMULPS(gradient, move, move)
	l.averageSquare("moves", move)
	l.descend(move)
}

func (s isa) widen() string {
	l := s.begin("widen", "func(dst []float32, x []byte, scale float32)", "dst x", "scale")
	l.each(func() {
		v := s.vector()
		VPMOVZXBD(Mem{Base: l.slices["x"], Index: l.index, Scale: 1}, v)
		VCVTDQ2PS(v, v)
		VMOVUPS(l.scaled("scale", v), l.at("dst"))
	})
	VZEROUPPER()
	RET()
	return "widen"
}

// finite relies on x-x having no bit set unless x is infinite or NaN.
func (s isa) finite() string {
	l := s.begin("finite", "func(x []float32) bool", "x", "")
	bits := s.zero()
	l.each(func() {
		x := l.load("x")
		VSUBPS(x, x, x)
		VORPS(x, bits, bits)
	})
	if s.hasMasks() {
		mask := K()
		VPTESTMD(bits, bits, mask)
		KORTESTW(mask, mask)
	} else {
		VPTEST(bits, bits)
	}
	result := GP8()
	SETEQ(result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
	return "finite"
}

// words takes two vectors at a turn, since its elements are twice as wide.
func (s isa) words(name string, combine func(...Op)) string {
	l := s.begin(name, "func(y, x []int64)", "y x", "")
	l.each(func() {
		for half := range 2 {
			at := func(slice string) Mem {
				return Mem{Base: l.slices[slice], Index: l.index, Scale: 8, Disp: half * s.bytes()}
			}
			y := s.vector()
			VMOVUPS(at("y"), y)
			combine(at("x"), y, y)
			VMOVUPS(y, at("y"))
		}
	})
	VZEROUPPER()
	RET()
	return name
}
