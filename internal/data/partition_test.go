package data

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/consort-fl/consort/internal/seed"
)

// In the dealt file row i has the class i/100, the ward i%3 and the quantity i.
var dealt = "ward,quantity,label\n" + lines(1000, func(i int) string { return fmt.Sprint("W", i%3, ",", i, ",", i/100) })

func tryDeal(t *testing.T, data, partition string, more ...string) (map[string]Rows, error) {
	t.Helper()
	j := jobWith(t, data, append(more, "simulate: {train: f.csv, partition: {"+partition+"}}")...)
	o := OptionsOf(&j.Data)
	o.SiteColumn = j.Simulate.Partition.Column
	table, err := Parse("f.csv", []byte(dealt), o)
	if err != nil {
		return nil, err
	}
	return Partition(table, j)
}

// deal returns each site's rows, in the order of their names, and checks that each row is dealt once.
func deal(t *testing.T, data, partition string, more ...string) (names []string, parts [][]int32) {
	t.Helper()
	sites, err := tryDeal(t, data, partition, more...)
	must(t, err)
	names = slices.Sorted(maps.Keys(sites))
	for _, name := range names {
		parts = append(parts, sites[name].Index)
	}
	if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(parts...))), sites[names[0]].Table.All().Index) {
		t.Fatalf("%s does not deal each row exactly once", partition)
	}
	return names, parts
}

func sizes(parts [][]int32) (sizes []int) {
	for _, part := range parts {
		sizes = append(sizes, len(part))
	}
	return sizes
}

func classCounts(part []int32) map[int32]int {
	counts := map[int32]int{}
	for _, row := range part {
		counts[row/100]++
	}
	return counts
}

func TestIIDDealsEqualMixedParts(t *testing.T) {
	names, parts := deal(t, "", "sites: 3")
	same(t, "names", names, []string{"site-1", "site-2", "site-3"})
	same(t, "sizes", sizes(parts), []int{333, 334, 333})
	for _, part := range parts {
		same(t, "classes at a site", len(classCounts(part)), 10)
	}
	names, parts = deal(t, "", "sites: 1000")
	same(t, "the first name", names[0], "site-0001")
	same(t, "sizes", sizes(parts), slices.Repeat([]int{1}, 1000))
}

func TestSizesFollowAPowerLaw(t *testing.T) {
	for skew, want := range map[string][]int{
		"0":   {250, 250, 250, 250},
		"1":   {479, 240, 160, 121}, // one row each, and 996 shared as 12 : 6 : 4 : 3
		"100": {997, 1, 1, 1},
	} {
		_, parts := deal(t, "", "type: sizes, sites: 4, skew: "+skew)
		same(t, "sizes at skew "+skew, sizes(parts), want)
	}
}

func TestClassesGivesEachSiteItsPieces(t *testing.T) {
	for _, data := range []string{"", "label: quantity"} { // a quantity is sorted too
		_, parts := deal(t, data, "type: classes, sites: 5, per_site: 2")
		for _, part := range parts {
			same(t, "rows per class", slices.Collect(maps.Values(classCounts(part))), []int{100, 100})
		}
	}
	_, parts := deal(t, "positive: [1, 3, 5, 7, 9]", "type: classes, sites: 2, per_site: 1")
	for _, part := range parts {
		if slices.ContainsFunc(part, func(row int32) bool { return row/100%2 != part[0]/100%2 }) {
			t.Error("a site holds both the event and its absence")
		}
	}
}

func TestDirichletSkewsMoreAtASmallerAlpha(t *testing.T) {
	for _, c := range []struct {
		alpha       string
		least, most int // rows that are at their class's largest site
	}{{"1e-6", 1000, 1000}, {"0.5", 450, 800}, {"1e6", 250, 260}} {
		_, parts := deal(t, "", "type: dirichlet, sites: 4, alpha: "+c.alpha)
		largest, total := map[int32]int{}, 0
		for _, part := range parts {
			for class, rows := range classCounts(part) {
				largest[class] = max(largest[class], rows)
			}
		}
		for _, rows := range largest {
			total += rows
		}
		if total < c.least || total > c.most {
			t.Errorf("alpha %s: got %d rows, want %d to %d", c.alpha, total, c.least, c.most)
		}
	}
}

func TestDirichletSharesHaveTheRightVariance(t *testing.T) {
	const draws = 20_000
	random := seed.Stream(1, 0, "", "test")
	for _, alpha := range []float64{0.1, 1, 10} {
		var variance float64
		for range draws {
			w := dirichlet(2, alpha, random)
			variance += (w[0]/(w[0]+w[1]) - 0.5) * (w[0]/(w[0]+w[1]) - 0.5) / draws
		}
		if want := 1 / (4 * (2*alpha + 1)); math.Abs(variance/want-1) > 0.04 {
			t.Errorf("alpha %v: got %v, want %v", alpha, variance, want)
		}
	}
}

func TestColumnNamesTheSitesAndStaysAFeature(t *testing.T) {
	names, parts := deal(t, "", "type: column, column: WARD")
	same(t, "names", names, []string{"W0", "W1", "W2"})
	for ward, part := range parts {
		if slices.ContainsFunc(part, func(row int32) bool { return int(row)%3 != ward }) {
			t.Errorf("%s holds another ward's row", names[ward])
		}
	}
	sites, err := tryDeal(t, "", "type: column, column: ward")
	must(t, err)
	same(t, "the first feature", sites["W0"].Table.Columns[0].Name, "ward")
}

func TestTheSeedDecidesThePartition(t *testing.T) {
	for _, kind := range []string{"iid", "sizes", "classes", "dirichlet"} {
		_, own := deal(t, "", "seed: 7, type: "+kind, "seed: 8")
		_, inherited := deal(t, "", "type: "+kind, "seed: 7")
		_, other := deal(t, "", "type: "+kind, "seed: 8")
		same(t, kind+" is equal under one seed", reflect.DeepEqual(own, inherited), true)
		same(t, kind+" is equal under two", reflect.DeepEqual(own, other), false)
	}
}

func TestImpossiblePartitionsAreRefused(t *testing.T) {
	for partition, want := range map[string]string{
		"sites: 1001":                "simulate.partition.sites: f.csv has 1000 rows, too few to cut into 1001 parts",
		"type: classes, sites: 501":  "too few to cut into 1002 parts",
		"type: column, column: wart": `did you mean "ward"?`,
	} {
		_, err := tryDeal(t, "", partition)
		refused(t, err, want)
	}
	_, err := Parse("f.csv", []byte("ward,label\na,0\n,1\n"), Options{SiteColumn: "ward"})
	refused(t, err, `f.csv:3: column "ward" is blank, so the row belongs to no site`)
}
