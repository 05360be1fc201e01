package stream

import (
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/consort-fl/consort/internal/data/libsvm"
)

// Selection is some of a source's rows, in memory that follows its blocks. Appending one to another joins them.
type Selection []pick

// use is what a holdout makes of a row.
type use int

const (
	test use = iota
	validation
	train
)

// pick is all of a block's rows or, with strata, those of one use.
type pick struct {
	*block
	picked int
	strata []stratum
	use    use
	seed   uint64
}

// stratum is a block's rows of one label, or else all of them.
type stratum struct {
	label float64
	rows  int32
	uses  [3]int32
}

// Len is the number of rows.
func (s Selection) Len() (rows int) {
	for i := range s {
		rows += s[i].picked
	}
	return rows
}

// Size is the number of labels and indices in the blocks that the rows lie in.
func (s Selection) Size() (size int64) {
	for i := range s {
		size += int64(s[i].size)
	}
	return size
}

// Labels yields counts of rows by label, a label many times over. The labels must be classes.
func (s Selection) Labels() iter.Seq2[float64, int] {
	return func(yield func(float64, int) bool) {
		for _, p := range s {
			for i, stratum := range p.labels {
				if p.strata != nil {
					stratum.rows = p.strata[i].uses[p.use]
				}
				if stratum.rows > 0 && !yield(stratum.label, int(stratum.rows)) {
					return
				}
			}
		}
	}
}

// IsHardToMix reports whether rows that can only be read in order come in runs of one label that are too long to be chance.
func (s Selection) IsHardToMix() bool {
	const chance = 1e-12
	total, shares := s.Len(), map[float64]float64{}
	for label, rows := range s.Labels() {
		shares[label] += float64(rows) / float64(total)
	}
	run, inLongRuns := 0, 0
	for i, p := range s {
		if len(p.labels) != 1 || p.seeks() {
			continue
		}
		label := p.labels[0].label
		if run += p.rows; i+1 < len(s) && s[i+1].follows(p.block) && len(s[i+1].labels) == 1 && s[i+1].labels[0].label == label {
			continue
		}
		if math.Pow(shares[label], float64(run)) < chance {
			inLongRuns += run
		}
		run = 0
	}
	return 100*inLongRuns > total
}

// HoldOut splits the rows of each whole block at random, giving each label its exact share if stratified.
// The test rows do not depend on the validation share.
func (s Selection) HoldOut(validationShare, testShare float64, stratified bool, random *rand.Rand) (trainRows, validationRows, testRows Selection) {
	// owed is the part of a row that a label is short of its share. It starts at
	// random, so that many tiny sites still hold out their share between them.
	owed, shares := map[float64]*[2]float64{}, [2]float64{test: testShare, validation: validationShare / (1 - testShare)}
	var splits [3]Selection
	for _, p := range s {
		if p.strata, p.seed = []stratum{{rows: int32(p.rows)}}, random.Uint64(); stratified {
			p.strata = slices.Clone(p.labels)
		}
		var rows [3]int
		for i := range p.strata {
			stratum := &p.strata[i]
			if owed[stratum.label] == nil {
				owed[stratum.label] = &[2]float64{random.Float64(), random.Float64()}
			}
			stratum.uses[train] = stratum.rows
			for use, share := range shares {
				due := owed[stratum.label][use] + share*float64(stratum.uses[train])
				stratum.uses[use] = min(int32(due), stratum.uses[train])
				owed[stratum.label][use], stratum.uses[train] = due-float64(stratum.uses[use]), stratum.uses[train]-stratum.uses[use]
			}
			for use, count := range stratum.uses {
				rows[use] += int(count)
			}
		}
		for p.use = range train + 1 {
			if p.picked = rows[p.use]; p.picked > 0 {
				splits[p.use] = append(splits[p.use], p)
			}
		}
	}
	return splits[train], splits[validation], splits[test]
}

// each visits the pick's rows in its loaded block. Every row draws its use from those that its stratum has left.
func (p *pick) each(rows *libsvm.Rows, visit func(row int)) {
	if p.strata == nil {
		for row := range rows.Len() {
			visit(row)
		}
		return
	}
	left, random := slices.Clone(p.strata), rand.New(rand.NewPCG(p.seed, 0))
	for row, label := range rows.Labels {
		stratum := &left[0]
		if len(left) > 1 {
			at, _ := findStratum(left, label)
			stratum = &left[at]
		}
		draw, use := random.Int32N(stratum.rows), test
		for ; draw >= stratum.uses[use]; use++ {
			draw -= stratum.uses[use]
		}
		stratum.rows--
		if stratum.uses[use]--; use == p.use {
			visit(row)
		}
	}
}

// Each copies the rows into dst in their order, and calls visit whenever that has reached a size, and at the end.
func (s Selection) Each(ctx context.Context, dst *libsvm.Rows, size int, visit func() error) error {
	var l loader
	var spare libsvm.Rows
	defer l.close()
	dst.Reset()
	flush := func(err error) error {
		if err == nil && dst.Len() > 0 {
			err = visit()
		}
		dst.Reset()
		return err
	}
	for i := range s {
		rows, err := l.load(ctx, s[i].block, &spare)
		if err != nil {
			return err
		}
		s[i].each(rows, func(row int) {
			if dst.Append(rows, row); sizeOf(dst) >= size {
				err = flush(err)
			}
		})
		if err != nil {
			return err
		}
	}
	return flush(nil)
}
