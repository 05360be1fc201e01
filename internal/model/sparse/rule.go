package sparse

import (
	"math"

	"github.com/consort-fl/consort/internal/job"
)

// Rule says how weights learn.
type Rule struct {
	Optimizer job.Optimizer `json:"optimizer"`
	L1        float64       `json:"l1"`
	L2        float64       `json:"l2"`
	Outputs   int           `json:"outputs"`
}

type method int

// Each method, with what a cell of it holds.
const (
	plain    method = iota // the weight
	momentum               // the weight, its velocity
	adagrad                // the weight, the sum of squares
	rmsprop                // the weight, the mean square
	adam                   // the weight, the mean square, the mean
	adadelta               // the weight, the mean square, the mean square of its moves
	ftrl                   // z, n, and (beta + √n) / rate as of its last step
)

func (r *Rule) method() method {
	if r.Optimizer.Momentum > 0 {
		return momentum
	}
	return map[string]method{"adagrad": adagrad, "rmsprop": rmsprop, "adam": adam, "adamw": adam, "adadelta": adadelta, "ftrl": ftrl}[r.Optimizer.Type]
}

const mostCellWords = 3

func (m method) cellWords() int {
	switch m {
	case plain:
		return 1
	case momentum, adagrad, rmsprop:
		return 2
	}
	return mostCellWords
}

// stepper is a rule's constants. Apart from ftrl, its steps are PyTorch's.
type stepper struct {
	method
	keep, add           float32 // of the velocity, or of the squares
	keepMean, addMean   float32
	eps, beta           float32
	coupled, decoupled  float32 // the weight decay
	l1, l2              float64
	rate, corrected     float32 // of the coming step; the second with Adam's corrections
	correctedEps        float32
	squaresCorrection   float32 // as of the steps so far
	beta1, beta2, first float64
}

func (r *Rule) stepper() stepper {
	o := &r.Optimizer
	s := stepper{method: r.method(), eps: float32(o.Eps), beta: float32(o.Beta), coupled: float32(o.WeightDecay), l1: r.L1, l2: r.L2, squaresCorrection: 1}
	if o.Type == "adamw" {
		s.coupled, s.decoupled = 0, s.coupled
	}
	switch s.first = max(o.LearningRate, leastLeaderRate); s.method {
	case momentum:
		s.keep = float32(o.Momentum)
	case adagrad:
		s.keep, s.add = 1, 1
	case rmsprop, adadelta:
		s.keep, s.add = float32(o.Rho), float32(1-o.Rho)
	case adam:
		s.keep, s.add, s.keepMean, s.addMean = float32(o.Beta2), float32(1-o.Beta2), float32(o.Beta1), float32(1-o.Beta1)
		s.beta1, s.beta2 = o.Beta1, o.Beta2
	}
	return s
}

// leastLeaderRate stands in for 0, which a schedule can reach, since FTRL divides by its rate.
const leastLeaderRate = 1e-15

// prepare sets the constants of the step that follows some others.
func (s *stepper) prepare(done int64, rate float64) {
	if s.method == ftrl {
		rate = max(rate, leastLeaderRate)
	}
	s.rate, s.corrected, s.correctedEps = float32(rate), float32(rate), s.eps
	if s.method == adam { // counting all steps, not the key's own, as PyTorch's SparseAdam does
		steps := float64(done + 1)
		root := math.Sqrt(1 - math.Pow(s.beta2, steps))
		s.corrected, s.correctedEps = float32(rate*root/(1-math.Pow(s.beta1, steps))), s.eps*float32(root)
	}
}

// reach notes how many steps have been taken.
func (s *stepper) reach(steps int64) {
	if s.method == adam {
		s.squaresCorrection = float32(math.Sqrt(1 - math.Pow(s.beta2, float64(steps))))
	}
}

// move is a cell, with its weight and its gradient. Only the words that its method has are the cell's own.
type move struct {
	cell        *[mostCellWords]float32
	w, gradient float32
}

// step moves some cells. The penalty of this step is left for later.
func (s *stepper) step(moves []move) {
	for i := 0; s.coupled != 0 && i < len(moves); i++ {
		moves[i].gradient += s.coupled * moves[i].w
	}
	switch keep, add, rate, eps := s.keep, s.add, s.rate, s.eps; s.method {
	case plain:
		for _, m := range moves {
			m.cell[0] = m.w - rate*m.gradient
		}
	case momentum:
		for _, m := range moves {
			m.cell[1] = keep*m.cell[1] + m.gradient
			m.cell[0] = m.w - rate*m.cell[1]
		}
	case adagrad, rmsprop:
		for _, m := range moves {
			m.cell[1] = keep*m.cell[1] + add*m.gradient*m.gradient
			m.cell[0] = m.w - rate*m.gradient/(sqrt(m.cell[1])+eps)
		}
	case adam:
		for _, m := range moves {
			m.cell[2] = s.keepMean*m.cell[2] + s.addMean*m.gradient
			m.cell[1] = keep*m.cell[1] + add*m.gradient*m.gradient
			m.cell[0] = m.w - rate*s.decoupled*m.w - s.corrected*m.cell[2]/(sqrt(m.cell[1])+s.correctedEps)
		}
	case adadelta:
		for _, m := range moves {
			m.cell[1] = keep*m.cell[1] + add*m.gradient*m.gradient
			length := m.gradient * sqrt((m.cell[2]+eps)/(m.cell[1]+eps))
			m.cell[2] = keep*m.cell[2] + add*length*length
			m.cell[0] = m.w - rate*length
		}
	case ftrl: // McMahan et al. 2013, Algorithm 1
		for _, m := range moves {
			m.cell[1] += m.gradient * m.gradient
			stiffness := (s.beta + sqrt(m.cell[1])) / rate
			m.cell[0] += m.gradient - (stiffness-m.cell[2])*m.w
			m.cell[2] = stiffness
		}
	}
}

// begin sets a cell's first weight.
func (s *stepper) begin(cell []float32, w float32) {
	if cell[0] = w; s.method == ftrl {
		cell[2] = s.beta / float32(s.first)
		cell[0] = -w * cell[2]
	}
}

// gain is how far a steady gradient moves a cell, per unit of the rate. Penalties
// must move it at the same pace, or training would settle at another objective's optimum.
func (s *stepper) gain(cell []float32) float32 {
	switch {
	case s.method == momentum:
		return 1 / (1 - s.keep)
	case s.method == plain, cell[1] == 0: // it has had no gradient yet
		return 1
	case s.method == adadelta:
		return sqrt((cell[2] + s.eps) / (cell[1] + s.eps))
	}
	return s.squaresCorrection / (sqrt(cell[1]) + s.eps*s.squaresCorrection)
}

// leader is FTRL's weight. The paper's penalties are on the sum of the losses, so those on their mean count once per step.
func (s *stepper) leader(cell []float32, steps float64) float32 {
	z := float64(cell[0])
	size := math.Abs(z) - steps*s.l1
	if size <= 0 { // so that a NaN shows
		return 0
	}
	return float32(math.Copysign(size, -z) / (float64(cell[2]) + steps*s.l2))
}

// shrink is the closed form of some proximal steps, each of which is
//
//	size = max(0, size - rate*l1) / (1 + rate*l2)
func (s *stepper) shrink(size, steps, rate float64) float64 {
	// Nearly always the decay is slight, and a few terms of each series give a float32's digits.
	x := rate * s.l2
	perDecay := 1 - x*(1.0/2-x*(1.0/3)) // log(1+x)/x
	if x > 1.0/256 {
		perDecay = math.Log1p(x) / x
	}
	t := steps * x * perDecay
	perLoss := 1 - t*(1.0/2-t*(1.0/6-t*(1.0/24-t*(1.0/120-t*(1.0/720))))) // (1-exp(-t))/t
	if t > 1.0/4 {
		perLoss = (1 - math.Exp(-t)) / t
	}
	if size -= steps * rate * perDecay * perLoss * (s.l2*size + s.l1); size <= 0 { // so that a NaN shows
		return 0
	}
	return size
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
