package tensor

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// threeWords has values at both ends of a word, and a word of zeros.
func threeWords() []int64 {
	vector := make([]int64, 3*PackedWord)
	vector[0], vector[63], vector[129], vector[130] = 5, math.MinInt64, -1, 7
	return vector
}

func TestPackedAddsWhatWasPacked(t *testing.T) {
	for name, vector := range map[string][]int64{
		"empty": {}, "zeros": make([]int64, PackedWord), "sparse": threeWords(), "full": slices.Repeat([]int64{3, -4}, PackedWord),
	} {
		source, want := slices.Clone(vector), slices.Clone(vector)
		for i := range want {
			want[i]++
		}
		for form, p := range map[string]Packed{"packed": Pack(source), "plain": {Values: vector}} {
			total := slices.Repeat([]int64{1}, len(vector))
			if p.AddTo(total); !slices.Equal(total, want) || p.Len() != len(vector) || p.Check() != nil {
				t.Errorf("%s, %s: total %v, length %d, check %v", name, form, total, p.Len(), p.Check())
			}
		}
		if !slices.Equal(source, make([]int64, len(vector))) {
			t.Errorf("%s: packing left %v", name, source)
		}
	}
}

func TestZerosAreLeftOut(t *testing.T) {
	want := Packed{Present: []int64{math.MinInt64 | 1, 0, 0b110}, Values: []int64{5, math.MinInt64, -1, 7}}
	reused := Packed{Present: []int64{-1, -1, -1}, Values: slices.Repeat([]int64{9}, 3*PackedWord)}
	reused.Values = reused.Values[:Drain(reused.Present, reused.Values, threeWords())]
	for name, got := range map[string]Packed{"Pack": Pack(threeWords()), "Drain into used buffers": reused} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestCheckWantsOneValueForEachBit(t *testing.T) {
	for _, p := range []Packed{
		{Present: []int64{0b11}, Values: []int64{1}},
		{Present: []int64{0b1}, Values: []int64{1, 2}},
		{Present: []int64{0, math.MinInt64}},
		{Present: []int64{}, Values: []int64{1}},
	} {
		if p.Check() == nil {
			t.Errorf("%v passed", p)
		}
	}
}

func TestPackedLenRoundsUp(t *testing.T) {
	for length, want := range map[int]int{0: 0, 1: 64, 64: 64, 65: 128} {
		if got := PackedLen(length); got != want {
			t.Errorf("%d: got %d, want %d", length, got, want)
		}
	}
}
