package data

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/consort-fl/consort/internal/job"
)

func TestRawColumnsAreNeitherScaledNorImputed(t *testing.T) {
	schema, _ := mustAgree(t, "", "a,b,label\n"+strings.Repeat("1,red,0\n5,blue,1\n", MinCount))
	table, err := forPrediction(schema, "b,a\nred,70\n,-2\ngreen,\nblue,0.5\n")
	must(t, err)
	e, err := schema.Bind(table)
	must(t, err)
	nan := float32(math.NaN())
	for column, want := range []struct {
		slots  int
		values []float32
	}{
		{0, []float32{0.5, 70, -2, nan}},
		{3, []float32{0, 1, nan, 2}}, // blue, red, missing, other
	} {
		feature, got := schema.RawColumns()[column], make([]float32, 4)
		e.Raw(got, column, []int32{3, 0, 1, 2})
		same(t, feature.Name, got, want.values, cmpopts.EquateNaNs())
		same(t, "slots of "+feature.Name, feature.Slots(), want.slots)
	}
}

func TestEachPixelIsARawColumn(t *testing.T) {
	table, err := readPair(twoImages, twoLabels, Options{})
	must(t, err)
	schema := &Schema{Rules: job.Rules{Task: job.Regression}, Image: table.Images.Shape}
	e, err := schema.Bind(table)
	must(t, err)
	got := make([]float32, 2)
	e.Raw(got, 3, []int32{1, 0})
	same(t, "the last pixel", got, []float32{4.0 / 255, 1}, cmpopts.EquateApprox(1e-6, 0))
	same(t, "its column", schema.RawColumns()[3:], []Feature{{Name: "pixel4", Scaling: Scaling{Scale: 1}}})
}
