package main

import (
	"slices"
	"strings"
)

// loop is a kernel over slices of one length, a multiple of four. Their pointers are in R0 and on, and its scalars in V16 and on.
type loop struct {
	slices, scalars []string
	used            int // registers of the body
}

func (l *loop) scalar(name string) int { return 16 + slices.Index(l.scalars, name) }

func (l *loop) register() int {
	l.used++
	return l.used - 1
}

func (l *loop) load(slice string) int {
	v := l.register()
	emit("FMOVQ (R%d), F%d", slices.Index(l.slices, slice), v)
	return v
}

func (l *loop) store(v int, slice string) {
	emit("FMOVQ F%d, (R%d)", v, slices.Index(l.slices, slice))
}

func (l *loop) scaled(scalar string, v int) int {
	product := l.register()
	fmul.on(l.scalar(scalar), v, product)
	return product
}

func (l *loop) averageSquare(slice string, v int) int {
	average := l.scaled("keep", l.load(slice))
	fmla.on(l.scaled("add", v), v, average)
	l.store(average, slice)
	return average
}

func (l *loop) descend(move int) {
	w := l.load("w")
	fmls.on(l.scalar("rate"), move, w)
	l.store(w, "w")
}

const sliceBytes = 24

func eachVector(name, vectors, scalars string, body func(*loop)) string {
	l := &loop{slices: strings.Fields(vectors), scalars: strings.Fields(scalars)}
	text(name, "("+strings.Join(l.slices, ", ")+" []float32, "+strings.Join(l.scalars, ", ")+" float32)", sliceBytes*len(l.slices)+4*len(l.scalars))
	for i, slice := range l.slices {
		emit("MOVD %s_base+%d(FP), R%d", slice, sliceBytes*i, i)
	}
	for i, scalar := range l.scalars {
		emit("MOVWU %s+%d(FP), R8; VDUP R8, V%d.S4", scalar, sliceBytes*len(l.slices)+4*i, l.scalar(scalar))
	}
	emit("MOVD %s_len+8(FP), R8; CBZ R8, done; step:", l.slices[0])
	body(l)
	for i := range l.slices {
		emit("ADD $%d, R%d", vectorBytes, i)
	}
	emit("SUB $4, R8; CBNZ R8, step; done:; RET")
	return name
}

func elementwise() []string {
	return []string{
		eachVector("mix", "y x", "keep add", mix),
		eachVector("scaledDiff", "dst x y", "scale", scaledDiff),
		eachVector("gate", "dst x sign", "slope", gate),
		eachVector("adapt", "w squares direction gradient", "keep add rate eps", adapt),
		eachVector("adadelta", "w squares moves gradient", "keep add rate eps", adadelta),
		widen(), finite(), zeroUnless(), words("addWords", "VADD"), words("subtractWords", "VSUB"),
	}
}

func mix(l *loop) {
	y := l.scaled("keep", l.load("y"))
	fmla.on(l.scalar("add"), l.load("x"), y)
	l.store(y, "y")
}

func scaledDiff(l *loop) {
	x := l.load("x")
	fsub.on(x, l.load("y"), x)
	l.store(l.scaled("scale", x), "dst")
}

func gate(l *loop) {
	x, positive := l.load("x"), l.register()
	out := l.scaled("slope", x)
	emit("VMOVI $0, V%d.B16", positive)
	fcmgt.on(l.load("sign"), positive, positive)
	emit("VBIT V%d.B16, V%d.B16, V%d.B16", positive, x, out)
	l.store(out, "dst")
}

func adapt(l *loop) {
	move := l.load("direction")
	root := l.averageSquare("squares", l.load("gradient"))
	fsqrt.of(root, root)
	fadd.on(root, l.scalar("eps"), root)
	fdiv.on(move, root, move)
	l.descend(move)
}

func adadelta(l *loop) {
	gradient, move := l.load("gradient"), l.load("moves")
	squares := l.averageSquare("squares", gradient)
	fadd.on(squares, l.scalar("eps"), squares)
	fadd.on(move, l.scalar("eps"), move)
	fdiv.on(move, squares, move)
	fsqrt.of(move, move)
	fmul.on(move, gradient, move)
	l.averageSquare("moves", move)
	l.descend(move)
}

func widen() string {
	text("widen", "(dst []float32, x []byte, scale float32)", 52)
	emit("MOVD dst_base+0(FP), R0; MOVD dst_len+8(FP), R8; MOVD x_base+24(FP), R1; MOVWU scale+48(FP), R2; VDUP R2, V1.S4; CBZ R8, done")
	emit("step:; FMOVS.P 4(R1), F0; VUXTL V0.B8, V0.H8; VUXTL V0.H4, V0.S4")
	ucvtf.of(0, 0)
	fmul.on(0, 1, 0)
	emit("FMOVQ.P F0, 16(R0); SUB $4, R8; CBNZ R8, step; done:; RET")
	return "widen"
}

func finite() string {
	text("finite", "(x []float32) bool", 25)
	emit("MOVD x_base+0(FP), R0; MOVD x_len+8(FP), R8; VMOVI $0, V1.B16; CBZ R8, done; step:; FMOVQ.P 16(R0), F0")
	fsub.on(0, 0, 0)
	emit("VORR V0.B16, V1.B16, V1.B16; SUB $4, R8; CBNZ R8, step")
	emit("done:; VMOV V1.D[0], R0; VMOV V1.D[1], R1; ORR R1, R0; CMP $0, R0; CSET EQ, R0; MOVB R0, ret+24(FP); RET")
	return "finite"
}

// zeroUnless tests four bits of a word at a time against those in V2.
func zeroUnless() string {
	text("zeroUnless", "(x []float32, kept []uint32)", 48)
	emit("MOVD x_base+0(FP), R0; MOVD kept_base+24(FP), R1; MOVD kept_len+32(FP), R8; VMOVQ $0x200000001, $0x800000004, V2; CBZ R8, done")
	emit("word:; VLD1R.P 4(R1), [V1.S4]")
	for range 32 / 4 {
		emit("VCMTST V2.S4, V1.S4, V3.S4; FMOVQ (R0), F0; VAND V3.B16, V0.B16, V0.B16; FMOVQ.P F0, 16(R0); VUSHR $4, V1.S4, V1.S4")
	}
	emit("SUB $1, R8; CBNZ R8, word; done:; RET")
	return "zeroUnless"
}

func words(name, combine string) string {
	text(name, "(y, x []int64)", 48)
	emit("MOVD y_base+0(FP), R0; MOVD y_len+8(FP), R8; MOVD x_base+24(FP), R1; CBZ R8, done")
	emit("step:; VLD1 (R0), [V0.D2, V1.D2]; VLD1.P 32(R1), [V2.D2, V3.D2]; %s V2.D2, V0.D2, V0.D2; %[1]s V3.D2, V1.D2, V1.D2", combine)
	emit("VST1.P [V0.D2, V1.D2], 32(R0); SUB $4, R8; CBNZ R8, step; done:; RET")
	return name
}
