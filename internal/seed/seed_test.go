package seed

import (
	"slices"
	"testing"
)

// A stored run resumes to the same model only while these stay as they are.
func TestStreamsArePinned(t *testing.T) {
	for _, c := range []struct {
		seed          int64
		round         int
		site, purpose string
		want          uint64
	}{
		{1, 0, "", "init", 1547450347057930895},
		{1, 7, "zürich", "train", 9442808384820556661},
		{-5, 1000, "a b", "sample", 9064248035133906623},
	} {
		if got := Stream(c.seed, c.round, c.site, c.purpose).Uint64(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestShuffleIsPinned(t *testing.T) {
	got := []int{0, 1, 2, 3, 4, 5, 6, 7}
	Shuffle(Stream(1, 0, "", "order"), got)
	if want := []int{2, 1, 7, 3, 6, 4, 5, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The words are chosen to collide if the arguments were merely joined.
func TestEveryArgumentChangesTheStream(t *testing.T) {
	words := []string{"", "a", " ", "a a", "1", "1:a"}
	seen := map[uint64]bool{}
	for _, seed := range []int64{1, 11, -1, 1<<32 + 1} {
		for _, round := range []int{0, 1, 11} {
			for _, site := range words {
				for _, purpose := range words {
					first := Stream(seed, round, site, purpose).Uint64()
					if seen[first] {
						t.Errorf("%d, %d, %q, %q repeats another stream", seed, round, site, purpose)
					}
					seen[first] = true
				}
			}
		}
	}
}
