package data

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestColumnsAreMatchedByFoldedNameInAnyOrder(t *testing.T) {
	schema, sites := mustAgree(t, "",
		"Größe,blood sugar,label\n1,30,0\n",
		"LABEL, Blood  Sugar ,GRO\u0308SSE\n1,10,3\n")
	same(t, "features", schema.Features, []Feature{
		{Name: "blood sugar", Scaling: Scaling{20, 10}},
		{Name: "Größe", Scaling: Scaling{2, 1}},
	})
	same(t, "inputs at a", inputsOf(sites[0]), []float32{1, -1})
	same(t, "inputs at b", inputsOf(sites[1]), []float32{-1, 1})
}

func TestSitesThatDisagreeAreRefused(t *testing.T) {
	const x, xy, text = "x,label\n1,0\n2,1\n", "x,y,label\n1,2,0\n", "x,label\nlow,0\nhigh,1\n"
	for _, c := range []struct {
		name, data string
		files      []string
		want       string
	}{
		{"the second lacks a column", "", []string{xy, x}, `site "b" lacks the column "y", which site "a" has`},
		{"the first lacks a column", "", []string{x, xy}, `site "a" lacks the column "y", which site "b" has`},
		{"text, then numbers", "", []string{text, x}, `"x" holds text at site "a", but only numbers at site "b"`},
		{"nothing, numbers, text", "", []string{"x,label\n?,0\n", x, text}, `holds text at site "c", but only numbers at site "b"`},
		{"another last column", "", []string{"1,0\n", "1,2,0\n"}, `the label is the column "c3" at site "b", but "c2" at site "a"`},
		{"no features", "drop: [x]", []string{x}, "no column to learn from"},
		{"an unknown column to drop", "drop: [xx]", []string{x}, `job.yaml:2: data.drop: no site has a column "xx"`},
		{"an unknown column with missing values", "missing: {z: [0]}", []string{x}, `data.missing: no site has a column "z"`},
		{"an unknown categorical column", "categorical: [z]", []string{x}, `data.categorical: no site has a column "z"`},
		{"a transform of the label", "transform: {label: log1p}", []string{x}, `data.transform: "label" is the label`},
		{"a transform of categories", "transform: {x: log1p}, categorical: [x]", []string{x}, "a transform needs numbers"},
		{"the label as the group", "group: label", []string{x}, "data.group: is the label"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, _, err := agree(t, c.data, c.files...)
			refused(t, err, c.want)
		})
	}
}

func TestTheRemediesForDisagreementWork(t *testing.T) {
	schema, _ := mustAgree(t, "drop: [y]", "x,y,label\n1,2,0\n", "x,label\n3,1\n")
	same(t, "with data.drop", schema.Features, []Feature{{Name: "x", Scaling: Scaling{2, 1}}})

	files := []string{"x,label\nlow,0\n", "x,label\n3,1\n"}
	schema, _ = mustAgree(t, "categorical: {x: [low, 3]}", files...)
	same(t, "with data.categorical", schema.Features, []Feature{{Name: "x", Categorical: true, Categories: []string{"3", "low"}}})
	schema, _ = mustAgree(t, "missing: {x: [low]}", files...)
	same(t, "with data.missing", schema.Features, []Feature{{Name: "x", Scaling: Scaling{Mean: 3}}})
}

func TestAnEmptyColumnFitsEitherType(t *testing.T) {
	_, sites := mustAgree(t, "", "x,label\n?,0\n", "x,label\n"+strings.Repeat("a,1\n", MinCount))
	same(t, "inputs", inputsOf(sites[0]), []float32{0})
}

func TestRareCategoriesStayAtTheirSite(t *testing.T) {
	rows := func(value string, n, people int) string {
		return lines(n, func(i int) string { return fmt.Sprint(i%people, ",", value, ",", i%2) })
	}
	a := "id,x,label\n" + rows("common", MinCount, MinCount) + rows("rare", MinCount-1, MinCount) + rows("few people", 20, MinCount-1)
	b := "id,x,label\n" + rows("rare", MinCount-1, MinCount) + rows("at b", MinCount, MinCount)
	for data, want := range map[string][]string{
		"drop: [id]": {"at b", "common", "few people"},
		"group: id":  {"at b", "common"},
		"group: id, categorical: {x: [Rare, new]}": {"new", "rare"},
	} {
		schema, _ := mustAgree(t, data, a, b)
		same(t, "with "+data, schema.Features, []Feature{{Name: "x", Categorical: true, Categories: want, Other: true}})
	}
}

func TestTooManyCategoriesAreRefused(t *testing.T) {
	schema := &Schema{Features: []Feature{{Name: "x", Categorical: true}}}
	must(t, schema.AddCategories([][]string{strings.Fields(count(0, MaxCategories))}))
	refused(t, schema.AddCategories([][]string{{"more"}}), `"x" has more than the limit of 10000 categories`)
}

func TestScalingsAreThoseOfThePooledRows(t *testing.T) {
	// 2 4 4 4 5 5 7 9 have the mean 5 and the standard deviation 2.
	for name, c := range map[string]struct{ origin, step float64 }{
		"small numbers": {0, 1},
		"timestamps":    {1_700_000_000, 128}, // a step that a float32 holds exactly there
	} {
		file := func(values ...float64) string {
			return "x,label\n" + lines(len(values), func(i int) string {
				return fmt.Sprintf("%.0f,%.0f", c.origin+c.step*values[i], 1000*c.origin+values[i])
			})
		}
		schema, sites := mustAgree(t, "task: regression", file(2, 4, 4), file(4, 5, 5, 7), file(9))
		exact := cmpopts.EquateApprox(1e-12, 0)
		same(t, name, schema.Features[0].Scaling, Scaling{c.origin + 5*c.step, 2 * c.step}, exact)
		same(t, name+" as labels", schema.Target, Scaling{1000*c.origin + 5, 2}, exact)

		targets := make([]float32, 2)
		sites[1].Targets(targets, []int32{3, 0})
		same(t, "targets", targets, []float32{1, -0.5})
		same(t, "a target in its own units", schema.Target.Undo(1), 1000*c.origin+7, exact)
	}
}

func TestMissingValuesDoNotCountInAScaling(t *testing.T) {
	schema, _ := mustAgree(t, "", "x,label\n1,0\n?,1\n2,0\n", "x,label\n,0\n", "x,label\n6,0\n")
	same(t, "scaling", schema.Features[0].Scaling, Scaling{3, math.Sqrt(14.0 / 3)}, cmpopts.EquateApprox(1e-12, 0))
}
