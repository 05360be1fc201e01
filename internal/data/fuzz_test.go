package data

import (
	"math"
	"testing"
)

// FuzzParse holds that any content is refused as the user's fault, or encodes to finite inputs.
func FuzzParse(f *testing.F) {
	rules := []string{"", "label: c1", "header: [age, sex, dose, y], missing: {age: [0]}", "group: age, categorical: [sex], transform: {dose: log1p}"}
	for _, save := range savedForms {
		for i := range rules {
			f.Add(save(clean), uint8(i))
			f.Add(save(body), uint8(i))
		}
	}
	for _, content := range []string{twoImages, "Title,,,\n" + clean, "0,1,2\n5,6,0\n", "x;label\n1,5;1.234\n", "\"a\nb\",label\n1,\"\"\"\"", "\u00a0\n1"} {
		f.Add(content, uint8(0))
	}
	f.Fuzz(func(t *testing.T, content string, choice uint8) {
		if _, err := Parse("f", []byte(content), Options{Unlabelled: true}); err != nil {
			refused(t, err, "f:")
		}
		_, sites, err := agree(t, rules[int(choice)%len(rules)], content)
		if err != nil {
			refused(t, err)
			return
		}
		e := sites[0]
		targets := make([]float32, e.table.Len)
		e.Targets(targets, e.table.All().Index)
		for _, value := range append(inputsOf(e), targets...) {
			if isMissing(value) || math.IsInf(float64(value), 0) {
				t.Fatalf("%s encodes to %v", show(e.table), value)
			}
		}
	})
}
