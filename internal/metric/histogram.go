package metric

import (
	"math"
)

// Scores are binned by their log odds, spaced as floating-point numbers are:
// 8,192 bins for each doubling from 1/1024 to 64, on either side of zero. So the
// crowded scores of a barely trained model are told apart as well as the far
// tails of a confident one.
const (
	mantissaBits = 13
	sideBins     = 16 << mantissaBits
	scoreBins    = 2 * sideBins
	smallest     = 0x1p-10
	droppedBits  = 52 - mantissaBits
)

// scoreCell is a position in Stats.Scores: by class, then bin, then whether the row is of that class.
func scoreCell(class, bin int, hit bool) int64 {
	cell := 2 * (int64(class)*scoreBins + int64(bin))
	if hit {
		cell++
	}
	return cell
}

func scoreBin(probability float64) int {
	logOdds := math.Log(probability / (1 - probability))
	bin := int(min((math.Float64bits(math.Abs(logOdds)+smallest)-math.Float64bits(smallest))>>droppedBits, sideBins-1))
	if logOdds < 0 {
		return sideBins - 1 - bin
	}
	return sideBins + bin
}

// binLogOdds is the middle of a bin.
func binLogOdds(bin int) float64 {
	if bin < sideBins {
		return -binLogOdds(scoreBins - 1 - bin)
	}
	return math.Float64frombits(math.Float64bits(smallest)+uint64(bin-sideBins)<<droppedBits+1<<(droppedBits-1)) - smallest
}

// scoreGroup is the rows of one bin.
type scoreGroup struct {
	logOdds      float64
	hits, misses float64
}

// groups returns the occupied bins of one class's scores, lowest first.
func (s *Stats) groups(class int) (groups []scoreGroup) {
	last := -1
	for cell, count := range s.Scores.Between(scoreCell(class, 0, false), scoreCell(class+1, 0, false)) {
		if bin := int(cell / 2 % scoreBins); bin != last {
			groups, last = append(groups, scoreGroup{logOdds: binLogOdds(bin)}), bin
		}
		if group := &groups[len(groups)-1]; cell%2 == 1 {
			group.hits = float64(count)
		} else {
			group.misses = float64(count)
		}
	}
	return groups
}
