package data

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/consort-fl/consort/internal/job"
)

// visits is a file in which every tenth row is an event, and the rows go round some people.
func visits(rows, people int) string {
	return "id,x,label\n" + lines(rows, func(i int) string { return fmt.Sprint(i%people, ",1,", i%10/9) })
}

func holdOut(t *testing.T, e *Encoded, h job.Holdout, site string) Splits {
	t.Helper()
	all := e.table.All().Index
	splits := e.HoldOut(all, h, site)
	same(t, "the rows passed in", all, e.table.All().Index)
	held := slices.Concat(splits[Train].Index, splits[Validation].Index, splits[Test].Index)
	if slices.Sort(held); !slices.Equal(held, all) {
		t.Fatal("the splits do not hold each row exactly once")
	}
	return splits
}

func TestHoldoutsHaveTheirShareOfEachClass(t *testing.T) {
	_, sites := mustAgree(t, "", visits(200, 200))
	for seed := range int64(20) {
		splits := holdOut(t, sites[0], job.Holdout{Validation: 0.1, Test: 0.25, Seed: seed}, "a")
		for split, want := range map[Split][2]int{Train: {117, 13}, Validation: {18, 2}, Test: {45, 5}} {
			var got [2]int
			for _, row := range splits[split].Index {
				got[int(sites[0].Label(row))]++
			}
			same(t, fmt.Sprint("classes in ", split, " with seed ", seed), got, want)
		}
	}
}

func TestWhatTheTestRowsDependOn(t *testing.T) {
	for _, data := range []string{"", "task: regression", "group: id"} {
		_, sites := mustAgree(t, data, visits(200, 100))
		testRows := func(validation float64, seed int64, site string) []int32 {
			return holdOut(t, sites[0], job.Holdout{Validation: validation, Test: 0.2, Seed: seed}, site)[Test].Index
		}
		first := testRows(0.1, 1, "a")
		same(t, data+": without validation rows", testRows(0, 1, "a"), first)
		same(t, data+": with more of them", testRows(0.5, 1, "a"), first)
		same(t, data+": the same with another seed", slices.Equal(testRows(0.1, 2, "a"), first), false)
		same(t, data+": the same at another site", slices.Equal(testRows(0.1, 1, "b"), first), data == "group: id")
	}
}

func TestNoShareHoldsNothingOut(t *testing.T) {
	for _, data := range []string{"", "group: id"} {
		_, sites := mustAgree(t, data, visits(20, 20))
		same(t, "training rows", holdOut(t, sites[0], job.Holdout{}, "a")[Train].Len(), 20)
	}
}

func TestTinySitesHoldOutTheirShareBetweenThem(t *testing.T) {
	_, sites := mustAgree(t, "", visits(10, 10))
	held := 0
	for site := range 1000 {
		held += sites[0].HoldOut([]int32{0, 9}, job.Holdout{Test: 0.1, Seed: 1}, fmt.Sprint(site))[Test].Len()
	}
	if held < 160 || held > 240 { // three standard deviations
		t.Errorf("%d of 2,000 rows are held out, want about 200", held)
	}
}

func TestAGroupKeepsOneSplitAsTheFileGrows(t *testing.T) {
	splitOf := map[int]Split{}
	for _, people := range []int{500, 2000} {
		_, sites := mustAgree(t, "group: id", visits(3*people, people))
		splits := holdOut(t, sites[0], job.Holdout{Validation: 0.1, Test: 0.3, Seed: 1}, "a")
		for split, share := range map[Split]float64{Train: 0.6, Validation: 0.1, Test: 0.3} {
			got := float64(splits[split].Len()) / float64(3*people)
			if math.Abs(got-share) > 3*math.Sqrt(share*(1-share)/float64(people)) {
				t.Errorf("%s has a share of %.3f, want about %v", split, got, share)
			}
			for _, row := range splits[split].Index {
				person := int(row) % people
				if before, seen := splitOf[person]; seen && before != split {
					t.Fatalf("person %d is in %s and %s", person, before, split)
				}
				splitOf[person] = split
			}
		}
	}
}

func TestAGroupHasManySpellings(t *testing.T) {
	table, err := parse(t, "group: id", "id,x,label\n7,1,0\n7.0,1,0\nP1,1,0\np1,1,0\n")
	must(t, err)
	if g := table.Groups; g[0] != g[1] || g[2] != g[3] || g[0] == g[2] {
		t.Errorf("got the groups %v, want two pairs", g)
	}
}

func TestOnlySplitsWithoutAFileAreHeldOut(t *testing.T) {
	_, sites := mustAgree(t, "", visits(200, 200), visits(30, 30))
	train, own := sites[0].table.All(), sites[1].table.All()
	shares := job.Holdout{Validation: 0.1, Test: 0.25}
	for _, c := range []struct {
		name    string
		files   Splits
		holdout job.Holdout
		want    []int // training, validation and test rows
	}{
		{"one file", Splits{Train: train}, shares, []int{130, 20, 50}},
		{"no holdouts", Splits{Train: train}, job.Holdout{}, []int{200, 0, 0}},
		{"a test file", Splits{Train: train, Test: own}, shares, []int{180, 20, 30}},
		{"a validation file", Splits{Train: train, Validation: own}, shares, []int{150, 30, 50}},
		{"three files", Splits{Train: train, Validation: own, Test: own}, shares, []int{200, 30, 30}},
	} {
		got := c.files.WithHoldouts(sites[0], c.holdout, "a")
		same(t, c.name, []int{got[Train].Len(), got[Validation].Len(), got[Test].Len()}, c.want)
		same(t, c.name+": the rows passed in", c.files[Train].Len(), 200)
	}
}
