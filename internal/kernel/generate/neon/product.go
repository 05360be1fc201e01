package main

import (
	"fmt"
	"strings"
)

func productTiles() string {
	var table strings.Builder
	for i, widest := range []int{6, 6, 6, 5, 4, 4} { // the sums, a row of b and two values of a fill 32 registers
		fmt.Fprintf(&table, "{%s, %s},\n", sift(i+1), tileFuncs(widest, fmt.Sprintf("tile%dx", i+1), func(vectors int, move mover) { productTile(i+1, vectors, move) }))
	}
	return "[]stripFuncs{\n" + table.String() + "}"
}

// tileFuncs emits a whole and a partial tileFunc of each width. Their bodies find the band in R0.
func tileFuncs(widest int, prefix string, body func(vectors int, move mover)) string {
	var table strings.Builder
	for vectors := 1; vectors <= widest; vectors++ {
		var names []string
		for _, suffix := range []string{"", "Partial"} {
			move := whole
			if names = append(names, text(fmt.Sprint(prefix, vectors, suffix), "(band *byte, column, end int, mask *int32)", 32)); suffix != "" {
				move = newMover(vectors-1, 24)
			}
			emit("MOVD band+0(FP), R0")
			body(vectors, move)
			emit("RET")
		}
		fmt.Fprintf(&table, "{%s},", strings.Join(names, ", "))
	}
	return "[]tileFuncs{" + table.String() + "}"
}

// firstRowOfA is the register that points at a strip's first row. The others follow.
const firstRowOfA = 19

// eachStrip runs body once per strip of the band in R0, with its list in R2. It keeps R1, R3 and R8.
func eachStrip(rows int, body func()) {
	emit("MOVD 16(R0), R8; MOVD 32(R0), R1; MOVD 40(R0), R2; MOVD 48(R0), R3; strip:")
	for r := range rows {
		emit("MOVW.P 4(R1), R16; ADD R16<<2, R8, R%d", firstRowOfA+r)
	}
	body()
	emit("ADD $16, R2; SUB $1, R3; CBNZ R3, strip")
}

func sift(rows int) string {
	name := text(fmt.Sprint("sift", rows), "(band, all, room *byte, count, adjacent int)", 40)
	emit("MOVD band+0(FP), R0; MOVD all+8(FP), R4; MOVD room+16(FP), R5; MOVD count+24(FP), R6; ADD R6<<3, R4, R6")
	eachStrip(rows, func() {
		emit("MOVD R5, (R2); MOVD R4, R7; step:; MOVD.P 8(R7), R9; MOVWU R9, R10; MOVWU (R%d)(R10<<2), R11", firstRowOfA)
		for r := 1; r < rows; r++ {
			emit("MOVWU (R%d)(R10<<2), R12; ORR R12, R11", firstRowOfA+r)
		}
		emit("MOVD R9, (R5); ADD $8, R5, R12; TST $0x7fffffff, R11; CSEL NE, R12, R5, R5; CMP R6, R7; BNE step; MOVD R5, 8(R2)")
	})
	emit("RET")
	return name
}

// productTile has c in R4, from in R5, their strides in R6 and R7, b in R9 and the column in R10.
func productTile(rows, vectors int, move mover) {
	const firstOfB, firstOfA = 24, 30
	eachSum := func(first, stride string, visit func(row string, v, sum int)) {
		emit("ADD R10, %s, R12", first)
		for r := range rows {
			for v := range vectors {
				visit("R12", v, r*vectors+v)
			}
			if r < rows-1 {
				emit("ADD %s, R12", stride)
			}
		}
	}
	emit("MOVD (R0), R4; MOVD 8(R0), R5; MOVD 24(R0), R9; MOVD 56(R0), R6; MOVD 64(R0), R7; MOVD end+16(FP), R11")
	eachStrip(rows, func() {
		emit("MOVD column+8(FP), R10; tile:")
		eachSum("R5", "R7", move.load)
		emit("LDP (R2), (R13, R14); ADD R10, R9, R26; CMP R13, R14; BEQ done; step:; LDPW.P 8(R13), (R15, R16); ADD R16<<2, R26, R16")
		for v := range vectors {
			move.load("R16", v, firstOfB+v)
		}
		for r := range rows {
			emit("FMOVS (R%d)(R15<<2), F%d", firstRowOfA+r, firstOfA+r%2)
			for v := range vectors {
				fmlaLane.on(firstOfB+v, firstOfA+r%2, r*vectors+v)
			}
		}
		emit("CMP R13, R14; BNE step; done:")
		eachSum("R4", "R6", move.store)
		emit("ADD $%d, R10; CMP R11, R10; BLT tile; MOVD $%d, R12; MADD R12, R4, R6, R4; MADD R12, R5, R7, R5", vectors*vectorBytes, rows)
	})
}

// runTiles have the fields of a sparseBand in R1 to R7, and the column in R10.
func runTiles() string {
	const firstOfB, value = 16, 31
	return tileFuncs(12, "run", func(vectors int, move mover) {
		emit("LDP (R0), (R1, R2); LDP 16(R0), (R3, R4); LDP 32(R0), (R5, R6); MOVD 48(R0), R7; MOVD end+16(FP), R11")
		emit("row:; MOVW.P 4(R3), R8; MOVW.P 4(R5), R9; CBZ R9, next; ADD R8<<2, R1, R8; ADD R9<<3, R4, R9; MOVD column+8(FP), R10")
		emit("tile:; ADD R10, R8, R12; ADD R10, R2, R13; MOVD R4, R14")
		for v := range vectors {
			move.load("R12", v, v)
		}
		emit("term:; MOVW 4(R14), R16; FMOVS.P 8(R14), F%d; ADD R16<<2, R13, R16", value)
		for v := range vectors {
			move.load("R16", v, firstOfB+v)
			fmlaLane.on(firstOfB+v, value, v)
		}
		emit("CMP R9, R14; BNE term")
		for v := range vectors {
			move.store("R12", v, v)
		}
		emit("ADD $%d, R10; CMP R11, R10; BLT tile; next:; ADD R7, R4; SUB $1, R6; CBNZ R6, row", vectors*vectorBytes)
	})
}

func dotTiles() string {
	var names []string
	for rows := 1; rows <= 5; rows++ {
		names = append(names, dotTile(rows))
	}
	return "[]dotFunc{" + strings.Join(names, ", ") + "}"
}

// dotTile has c in R0, the strides in R3 and R4, the last vector's offset in R7, and the rows of b from R10.
func dotTile(rows int) string {
	const columns, firstRowOfB, firstOfA, firstOfB, mask = 4, 10, 20, 25, 31
	name := text(fmt.Sprint("dot", rows), "(c, a, b *float32, cStride, stride, blocks int, mask *int32)", 56)
	emit("MOVD c+0(FP), R0; MOVD a+8(FP), R%d; MOVD b+16(FP), R%d; MOVD cStride+24(FP), R3; MOVD stride+32(FP), R4", firstRowOfA, firstRowOfB)
	emit("MOVD blocks+40(FP), R5; MOVD mask+48(FP), R6; FMOVQ (R6), F%d; SUB $%d, R4, R7", mask, vectorBytes)
	for r := 1; r < rows; r++ {
		emit("ADD R4, R%d, R%d", firstRowOfA+r-1, firstRowOfA+r)
	}
	emit("block:")
	for j := 1; j < columns; j++ {
		emit("ADD R4, R%d, R%d", firstRowOfB+j-1, firstRowOfB+j)
	}
	multiply := func(at string, product instruction) {
		for r := range rows {
			if emit("ADD %s, R%d, R16; FMOVQ (R16), F%d", at, firstRowOfA+r, firstOfA+r); product == fmul {
				emit("VAND V%d.B16, V%d.B16, V%[2]d.B16", mask, firstOfA+r)
			}
		}
		for j := range columns {
			emit("ADD %s, R%d, R16; FMOVQ (R16), F%d", at, firstRowOfB+j, firstOfB+j)
			for r := range rows {
				product.on(firstOfA+r, firstOfB+j, r*columns+j)
			}
		}
	}
	multiply("R7", fmul)
	emit("MOVD ZR, R8; B test; step:")
	multiply("R8", fmla)
	emit("ADD $%d, R8; test:; CMP R7, R8; BLT step; MOVD R0, R9", vectorBytes)
	for sum := 0; sum < rows*columns; sum += columns {
		faddp.on(sum, sum+1, sum)
		faddp.on(sum+2, sum+3, sum+2)
		faddp.on(sum, sum+2, sum)
		emit("FMOVQ F%d, (R9); ADD R3, R9", sum)
	}
	emit("ADD $%d, R0; ADD R4<<2, R%d; SUB $1, R5; CBNZ R5, block; RET", 4*columns, firstRowOfB)
	return name
}
