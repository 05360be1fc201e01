package kernel_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/kernel/kerneltest"
)

var pairOfOne = regexp.MustCompile(`^ ([0-9]{1,8}):1[ \r\n]`)

func TestAppendOnesReadsEverySoundPairAndNoOther(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 5000 {
			before := random.IntN(12)
			text := []byte("12345 6:1 78"[:before])
			for range random.IntN(1 << random.IntN(10)) {
				text = fmt.Appendf(text, " %d:1", random.IntN(1e8)>>random.IntN(27))
			}
			text = append(text, "\n1 2:1"...)
			if at := random.IntN(len(text)); random.IntN(4) > 0 {
				const likely = "0129 :1.\r\n\t#/;\x00\x8a\xb1\xff"
				text = slices.Replace(text, at, at+random.IntN(2), likely[random.IntN(len(likely))])
			}
			text = append(text, strings.Repeat("\n", 64)...)

			want, end := []uint32{7}, before
			for pair := pairOfOne.FindSubmatch(text[end:]); pair != nil; pair = pairOfOne.FindSubmatch(text[end:]) {
				index, _ := strconv.Atoi(string(pair[1]))
				want, end = append(want, uint32(index)), end+len(pair[0])-1
			}
			got, at := []uint32{7}, before
			for last := -1; at != last; {
				last = at
				got, at = kernel.AppendOnes(got, text, at)
			}
			if !slices.Equal(got, want) || at != end {
				t.Fatalf("%q from %d: got %v to %d, want %v to %d", text, before, got, at, want, end)
			}
		}
	})
}

func TestAppendOnesKeepsWithinItsText(t *testing.T) {
	kerneltest.EachPath(t, func(t *testing.T) {
		whole := []byte(strings.Repeat(" 12:1", 40))
		for length := range whole {
			if got, at := kernel.AppendOnes(nil, whole[:length], min(length, 10)); at > length || len(got) != (at-min(length, 10))/5 {
				t.Fatalf("of %d bytes: %d indices, to %d", length, len(got), at)
			}
		}
	})
}
