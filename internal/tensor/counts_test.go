package tensor

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestCountsMatchAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		length := 1 + random.Int64N(60)
		total, want := Counts{Length: length}, map[int64]int64{}
		for range 6 {
			cells := make([]int64, random.IntN(12))
			for i := range cells {
				cells[i] = random.Int64N(length)
				want[cells[i]]++
			}
			part := Tally(length, cells)
			total.Add(&part)
			if err := total.Check(); err != nil || !maps.Equal(maps.Collect(total.Between(0, length)), want) {
				t.Fatalf("after adding %v: got %v, %v; want %v", cells, total, err, want)
			}
		}
		from, to := random.Int64N(length), random.Int64N(length)
		maps.DeleteFunc(want, func(cell, _ int64) bool { return cell < from || cell >= to })
		if got := maps.Collect(total.Between(from, to)); !maps.Equal(got, want) {
			t.Fatalf("from %d to %d: got %v, want %v", from, to, got, want)
		}
	}
}

func TestMalformedCountsAreRefused(t *testing.T) {
	for name, c := range map[string]Counts{
		"a missing value":  {5, []int64{1, 2}, []int64{1}},
		"falling cells":    {5, []int64{2, 1}, []int64{1, 1}},
		"a repeated cell":  {5, []int64{1, 1}, []int64{1, 1}},
		"a negative cell":  {5, []int64{-1}, []int64{1}},
		"past the end":     {5, []int64{5}, []int64{1}},
		"a count of 0":     {5, []int64{1}, []int64{0}},
		"a negative count": {5, []int64{1}, []int64{-1}},
	} {
		if c.Check() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
