package tensor

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSpillGivesEveryColumnAtAnyBlockSize(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	vectors := [][]float32{{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}, {11, 12, 13, 14, 15}}
	want := [][]float32{{1, 6, 11}, {2, 7, 12}, {3, 8, 13}, {4, 9, 14}, {5, 10, 15}}
	for blockFloats := 1; blockFloats <= 20; blockFloats++ {
		spill, err := NewSpill(5)
		if err != nil {
			t.Fatal(err)
		}
		spill.blockFloats = blockFloats
		for _, vector := range vectors {
			if err := spill.Append(vector); err != nil {
				t.Fatal(err)
			}
		}
		got := make([][]float32, len(want))
		err = spill.Columns(func(index int, column []float32) {
			got[index] = append(got[index], column...)
			slices.Reverse(column) // as a visitor may
		})
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("blocks of %d: %v\n-want +got:\n%s", blockFloats, err, diff)
		}
		if err := spill.Close(); err != nil {
			t.Error(err)
		}
	}
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
