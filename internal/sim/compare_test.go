package sim_test

import (
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
)

// compare returns the rows for a, b and c alone, the federation, and the pooled rows.
func (s *study) compare(sets ...string) (*run.Result, []run.Contender) {
	s.t.Helper()
	result := s.run(sets...)
	contenders, err := sim.Compare(s.t.Context(), s.load(sets...), result, sim.Options{Out: s.path("run")}, func(string, int, int) {})
	must(s.t, err)
	var names []string
	for _, c := range contenders {
		names = append(names, c.Name)
	}
	if got := strings.Join(names, ", "); got != "a alone, b alone, c alone, federation, all rows pooled" {
		s.t.Fatalf("the contenders are %s", got)
	}
	return result, contenders
}

func TestCompareScoresAllOnTheSameRows(t *testing.T) {
	for _, model := range []string{smallBoost, smallForest, "linear"} {
		for _, label := range labels {
			what := model + " " + label
			result, contenders := tableStudy(t, model).compare(label)
			for _, c := range contenders {
				if c.Test == nil {
					t.Fatalf("%s: %s: %s", what, c.Name, c.Problem)
				}
				expect(t, what+": test rows of "+c.Name, c.Test.Rows, result.Summary.Test.Rows)
				expect(t, what+": events of "+c.Name, c.Test.Events, result.Summary.Test.Events)
			}
			for i, site := range []string{"a", "b", "c"} {
				own := result.Summary.Sites[site]
				expect(t, what+": rows of "+site, []int64{contenders[i].TrainRows, contenders[i].Own.Rows}, []int64{own.TrainRows, own.Test.Rows})
			}
			federation, pooled := contenders[3], contenders[4]
			expect(t, what+": pooled rows", pooled.TrainRows, federation.TrainRows)
			expect(t, what+": pooled scores", pooled.Test.Values, federation.Test.Values)
		}
	}
}

func TestSiteAloneIsTheJobWithOnlyThatSite(t *testing.T) {
	s := tableStudy(t, smallBoost)
	s.write("test.csv", patients(9, 100))
	_, contenders := s.compare("simulate.test=test.csv")
	expect(t, "b alone", contenders[1].Test, s.run("simulate.test=test.csv", "members.sites=[b]").Summary.Test)
}

func TestCompareReportsASiteThatCannotTrainAlone(t *testing.T) {
	s := tableStudy(t, smallBoost)
	s.write("a.csv", strings.ReplaceAll(patients(0, 40), ",yes", ",no"))
	_, contenders := s.compare()
	for i, c := range contenders {
		expect(t, c.Name+" has a problem, and no scores", []bool{c.Problem != "", c.Test == nil}, []bool{i == 0, i == 0})
	}
	expect(t, "why", contenders[0].Problem, "its rows are all of one class")
}

func TestCompareScoresASiteOnClassesThatItLacks(t *testing.T) {
	for _, model := range []string{smallBoost, smallForest, "linear"} {
		s := tableStudy(t, model)
		s.write("a.csv", strings.ReplaceAll(patients(0, 40), "blue", "red"))
		result, contenders := s.compare("data.label=colour")
		alone := contenders[0]
		if alone.Test == nil {
			t.Fatalf("%s: %s", model, alone.Problem)
		}
		expect(t, model+": test rows", alone.Test.Rows, result.Summary.Test.Rows)
		expect(t, model+": the federation is better", result.Summary.Test.Values["log_loss"] < alone.Test.Values["log_loss"], true)
	}
}

func TestCompareNeedsTestRows(t *testing.T) {
	s := tableStudy(t, smallBoost)
	must(t, sim.CheckComparable(s.load()))
	expectRefusal(t, sim.CheckComparable(s.load(noHoldouts)), "data.holdout.test", "--compare")
}
