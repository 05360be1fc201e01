package kernel_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/kernel/kerneltest"
)

func TestDealKeepsTheOrderOfBothSidesInPlace(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 1000 {
			length, before, share := random.IntN(70), random.IntN(10), random.IntN(5)
			memory, zeros, sides := make([]uint64, before+length+1), make([]uint64, length+1), make([]uint8, length)
			x := memory[before:][:length]
			var want [2][]uint64
			for i := range x {
				if x[i] = random.Uint64(); random.IntN(4) < share {
					sides[i] = 1
				}
				want[sides[i]] = append(want[sides[i]], x[i])
			}
			count := kernel.Deal(memory, zeros, x, sides)
			if !slices.Equal(memory[:count], want[1]) || !slices.Equal(zeros[:length-count], want[0]) || memory[before+length]|zeros[length] != 0 {
				t.Fatalf("the sides %v are dealt wrongly", sides)
			}
		}
	})
}

func TestDrainMovesAllButZeros(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for trial := range 1000 {
			var x [kernel.Drained]int64
			var want []int64
			var wantMarks uint64
			for i := range x {
				if random.IntN(4) < trial%5 {
					x[i] = 1 << random.IntN(64)
					want, wantMarks = append(want, x[i]), wantMarks|1<<i
				}
			}
			room := []int{len(want), kernel.Drained}[trial%2]
			dst := make([]int64, room+1)
			if marks := kernel.Drain(dst[:room], &x); marks != wantMarks || !slices.Equal(dst[:len(want)], want) || dst[room] != 0 || x != [kernel.Drained]int64{} {
				t.Fatalf("got %v and %x, want %v and %x", dst, marks, want, wantMarks)
			}
		}
	})
}
