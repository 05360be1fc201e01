package kernel

import "math"

// Adapt is the step that Adam, Adagrad and RMSprop share:
//
//	squares[i] = keep*squares[i] + add*gradient[i]²
//	w[i] -= rate * direction[i] / (√squares[i] + eps)
func Adapt(w, squares, direction, gradient []float32, keep, add, rate, eps float32) {
	n := whole(len(w))
	active.adapt(w[:n], squares[:n], direction[:n], gradient[:n], keep, add, rate, eps)
	adapt(w[n:], squares[n:], direction[n:], gradient[n:], keep, add, rate, eps)
}

func adapt(w, squares, direction, gradient []float32, keep, add, rate, eps float32) {
	for i := range w {
		squares[i] = keep*squares[i] + add*gradient[i]*gradient[i]
		w[i] -= rate * (direction[i] / (sqrt(squares[i]) + eps))
	}
}

// Adadelta is that optimizer's step:
//
//	squares[i] = keep*squares[i] + add*gradient[i]²
//	move := gradient[i] * √((moves[i]+eps) / (squares[i]+eps))
//	moves[i] = keep*moves[i] + add*move²
//	w[i] -= rate * move
func Adadelta(w, squares, moves, gradient []float32, keep, add, rate, eps float32) {
	n := whole(len(w))
	active.adadelta(w[:n], squares[:n], moves[:n], gradient[:n], keep, add, rate, eps)
	adadelta(w[n:], squares[n:], moves[n:], gradient[n:], keep, add, rate, eps)
}

func adadelta(w, squares, moves, gradient []float32, keep, add, rate, eps float32) {
	for i := range w {
		squares[i] = keep*squares[i] + add*gradient[i]*gradient[i]
		move := gradient[i] * sqrt((moves[i]+eps)/(squares[i]+eps))
		moves[i] = keep*moves[i] + add*move*move
		w[i] -= rate * move
	}
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
