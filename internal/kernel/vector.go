package kernel

// The elementwise kernels run over the length of their first argument.
// An output may be the same slice as an input, but must not overlap it otherwise.

// Mix sets y[i] = keep*y[i] + add*x[i].
func Mix(y, x []float32, keep, add float32) {
	n := whole(len(y))
	active.mix(y[:n], x[:n], keep, add)
	mix(y[n:], x[n:], keep, add)
}

func mix(y, x []float32, keep, add float32) {
	for i := range y {
		y[i] = keep*y[i] + add*x[i]
	}
}

// AddScaled sets y[i] += scale*x[i].
func AddScaled(y, x []float32, scale float32) { Mix(y, x, 1, scale) }

// ScaledDiff sets dst[i] = scale * (x[i] - y[i]).
func ScaledDiff(dst, x, y []float32, scale float32) {
	n := whole(len(dst))
	active.scaledDiff(dst[:n], x[:n], y[:n], scale)
	scaledDiff(dst[n:], x[n:], y[n:], scale)
}

func scaledDiff(dst, x, y []float32, scale float32) {
	for i := range dst {
		dst[i] = scale * (x[i] - y[i])
	}
}

// Gate sets dst[i] = x[i] where sign[i] > 0, and slope*x[i] elsewhere.
// It is both a leaky rectifier and its gradient.
func Gate(dst, x, sign []float32, slope float32) {
	n := whole(len(dst))
	active.gate(dst[:n], x[:n], sign[:n], slope)
	gate(dst[n:], x[n:], sign[n:], slope)
}

func gate(dst, x, sign []float32, slope float32) {
	for i := range dst {
		if sign[i] > 0 {
			dst[i] = x[i]
		} else {
			dst[i] = slope * x[i]
		}
	}
}

// Widen sets dst[i] = scale * float32(x[i]).
func Widen(dst []float32, x []byte, scale float32) {
	n := whole(len(dst))
	active.widen(dst[:n], x[:n], scale)
	widen(dst[n:], x[n:], scale)
}

func widen(dst []float32, x []byte, scale float32) {
	for i := range dst {
		dst[i] = scale * float32(x[i])
	}
}

// Finite reports whether x holds no NaN and no infinity.
func Finite(x []float32) bool {
	n := whole(len(x))
	return active.finite(x[:n]) && finite(x[n:])
}

func finite(x []float32) bool {
	for _, v := range x {
		if v*0 != 0 {
			return false
		}
	}
	return true
}

// AddWords sets y[i] += x[i], and wraps around.
func AddWords(y, x []int64) {
	n := whole(len(y))
	active.addWords(y[:n], x[:n])
	addWords(y[n:], x[n:])
}

func addWords(y, x []int64) {
	for i := range y {
		y[i] += x[i]
	}
}

// SubtractWords sets y[i] -= x[i], and wraps around.
func SubtractWords(y, x []int64) {
	n := whole(len(y))
	active.subtractWords(y[:n], x[:n])
	subtractWords(y[n:], x[n:])
}

func subtractWords(y, x []int64) {
	for i := range y {
		y[i] -= x[i]
	}
}
