package metric

import "math"

// CurvePoint is one tenth of predicted risk that holds rows.
type CurvePoint struct {
	Rows      int64   `json:"rows"`
	Predicted float64 `json:"predicted"` // their mean risk
	Observed  float64 `json:"observed"`  // their share of events
}

func (s *Stats) curve() (points []CurvePoint) {
	for bin, rows := range s.CurveRows {
		if n := float64(rows); rows > 0 {
			points = append(points, CurvePoint{rows, s.CurveRisk[bin] / n, float64(s.CurveEvents[bin]) / n})
		}
	}
	return points
}

// calibrationSlope is the coefficient of the log odds in a logistic regression of
// the outcome on them. It is NaN unless events and others overlap in score,
// since the fit then has no finite solution.
func calibrationSlope(groups []scoreGroup) float64 {
	var hitBelowMiss, missBelowHit, seenHit, seenMiss bool
	for _, g := range groups {
		hitBelowMiss, missBelowHit = hitBelowMiss || seenHit && g.misses > 0, missBelowHit || seenMiss && g.hits > 0
		seenHit, seenMiss = seenHit || g.hits > 0, seenMiss || g.misses > 0
	}
	if !hitBelowMiss || !missBelowHit {
		return math.NaN()
	}
	_, slope := recalibrate(groups, 0, true)
	return slope
}

// calibrationIntercept is the shift of the log odds that would make the mean risk
// equal the share of events: calibration in the large.
func calibrationIntercept(groups []scoreGroup) float64 {
	intercept, _ := recalibrate(groups, 1, false)
	return intercept
}

// recalibrate fits outcome ~ a + b*logOdds by Newton's method, halving steps that
// raise the loss. It gives NaN if that does not converge.
func recalibrate(groups []scoreGroup, b float64, fitSlope bool) (intercept, slope float64) {
	a, here := 0.0, fitAt(groups, 0, b)
	for range 200 {
		stepA, stepB := here.ga/here.haa, 0.0
		if fitSlope {
			determinant := here.haa*here.hbb - here.hab*here.hab
			stepA, stepB = (here.hbb*here.ga-here.hab*here.gb)/determinant, (here.haa*here.gb-here.hab*here.ga)/determinant
		}
		for halvings := 0; ; halvings++ {
			if math.Abs(stepA)+math.Abs(stepB) < 1e-7 {
				return a, b
			}
			if next := fitAt(groups, a-stepA, b-stepB); next.loss < here.loss {
				a, b, here = a-stepA, b-stepB, next
				break
			}
			if stepA, stepB = stepA/2, stepB/2; halvings == 200 {
				return math.NaN(), math.NaN()
			}
		}
	}
	return math.NaN(), math.NaN()
}

// fit is the log loss with its gradient and Hessian by a and b.
type fit struct{ loss, ga, gb, haa, hab, hbb float64 }

func fitAt(groups []scoreGroup, a, b float64) (f fit) {
	for _, g := range groups {
		x, n := g.logOdds, g.hits+g.misses
		z := a + b*x
		e := math.Exp(-math.Abs(z))
		p := 1 / (1 + e)
		if z < 0 {
			p *= e
		}
		residual, weight := n*p-g.hits, n*e/((1+e)*(1+e))
		f.loss += n*(max(z, 0)+math.Log1p(e)) - g.hits*z
		f.ga, f.gb = f.ga+residual, f.gb+residual*x
		f.haa, f.hab, f.hbb = f.haa+weight, f.hab+weight*x, f.hbb+weight*x*x
	}
	return f
}
