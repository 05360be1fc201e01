package run

import "cmp"

// eachFigure visits the numbers of a record that make curves, by group, with the round that they are of.
func (r *Record) eachFigure(visit func(group string, round int, values map[string]float64)) {
	visit("train", r.Round, r.Train)
	if r.Validation != nil {
		visit("validation", cmp.Or(r.ScoredRound, r.Round), r.Validation.Values)
	}
	if r.Test != nil {
		visit("test", cmp.Or(r.ScoredRound, r.Round), r.Test.Values)
	}
	if r.Staleness != nil {
		visit("staleness", r.Round, map[string]float64{"mean": r.Staleness.Mean, "max": float64(r.Staleness.Max)})
	}
	if r.Prune != nil {
		visit("prune", r.Round, map[string]float64{"level": float64(r.Prune.Level)})
	}
	if r.Privacy != nil {
		visit("privacy", r.Round, map[string]float64{"epsilon": r.Privacy.Epsilon})
	}
}
