package sim_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/run"
)

const (
	smallBoost  = "{type: boost, trees: 5, depth: 3}"
	smallForest = "{type: forest, trees: 5, depth: 3, bootstrap: false}"
	header      = "x,noise,colour,label"
)

// labels give patients a binary, a multiclass and a regression task.
var labels = []string{"data.label=label", "data.label=colour", "data.label=x"}

func TestOddSitesTakePart(t *testing.T) {
	for name, rows := range map[string]string{
		"five rows":       patients(2, 5),
		"one class":       strings.ReplaceAll(patients(2, 30), ",yes", ",no"),
		"no noise":        rewrite(patients(2, 30), header, func(_ int, c []string) string { return c[0] + ",," + c[2] + "," + c[3] }),
		"no colour given": rewrite(patients(2, 30), header, func(_ int, c []string) string { return c[0] + "," + c[1] + ",," + c[3] }),
	} {
		for _, model := range []string{smallBoost, smallForest, "linear"} {
			s, what := tableStudy(t, model), name+", "+model
			s.write("c.csv", rows)
			all := s.join()
			got := predict(t, s.run(noHoldouts), all)
			expect(t, what, got, predict(t, s.run(noHoldouts, oneSite), all))
			expect(t, what+": its rows count", slices.Equal(got, predict(t, s.run(noHoldouts, "members.sites=[a, b]"), all)), false)
			expect(t, what+": with holdouts too", s.run().Summary.Sites["c"].TrainRows > 0, true)
		}
	}
}

func TestUnseenCategoryIsOther(t *testing.T) {
	for _, model := range []string{smallBoost, "{type: forest, features_per_split: all}", "linear"} {
		s := tableStudy(t, model)
		s.deal(rewrite(patients(1, 300), header, func(i int, c []string) string {
			if i%10 == 0 { // too rare to be a category, and nearly always an event
				return fmt.Sprintf("%s,%s,rare%d,%s", c[0], c[1], i, map[bool]string{true: "no", false: "yes"}[i == 0])
			}
			return strings.Join(c, ",")
		}), inTurn)
		result := s.run(noHoldouts)
		risk := func(colour string) float64 { return predict(t, result, "x,noise,colour\n0,50,"+colour+"\n")[1] }
		expect(t, model, risk("violet"), risk("rare10"))
		expect(t, model+": other has its own risk", risk("violet") > risk("red")+0.1, true)
	}
}

func TestIdentifierIsWarnedOf(t *testing.T) {
	for _, model := range []string{smallBoost, smallForest, "linear"} {
		s := tableStudy(t, model)
		s.deal(rewrite(patients(1, 300), "record,"+header, func(i int, c []string) string {
			return fmt.Sprintf("p%d,%s", i, strings.Join(c, ","))
		}), inTurn)
		result := s.run()
		expectWarning(t, result, `"record"`, "identifier")
		expect(t, model+": the model keeps an identifier", strings.Contains(fmt.Sprint(result.Model.Schema.Features), "p1"), false)
	}
}

func TestWarmStartAddsTheTreesOfOneLongerRun(t *testing.T) {
	for _, model := range []string{"{type: boost, depth: 3, row_sample: 0.7, column_sample: 0.7}", "{type: forest, depth: 3}"} {
		for _, label := range labels {
			s := tableStudy(t, model)
			want := s.run(label, "model.trees=5")
			s.run(label, "model.trees=2")
			got, all := s.run(label, "model.trees=3", s.keepAsStart()), s.read("all.csv")
			expect(t, model+label, got.Model.TreeCount(), want.Model.TreeCount())
			expect(t, model+label, predict(t, got, all), predict(t, want, all))
			if want.Model.Type == "boost" { // a forest's nodes are numbered by batch
				expect(t, model+label, got.Model.SHA256(), want.Model.SHA256())
			}
		}
	}
}

func TestEarlyStoppingKeepsTheBestRoundsTrees(t *testing.T) {
	s := tableStudy(t, "{type: boost, learning_rate: 0.6, min_child_weight: 0}")
	result := s.run("stop.patience=3")
	best := slices.MinFunc(s.records(), func(a, b run.Record) int {
		return cmp.Compare(a.Validation.Values["log_loss"], b.Validation.Values["log_loss"])
	}).Round
	expect(t, "stopped", result.Summary.Stopped, run.ByPatience)
	expect(t, "best round, rounds and trees", []int{result.Summary.BestRound, result.Summary.Rounds, result.Model.TreeCount()}, []int{best, best + 3, best})
	short := s.run(fmt.Sprint("model.trees=", best))
	expect(t, "model", result.Model.SHA256(), short.Model.SHA256())
	expect(t, "scores", result.Summary.Scores, short.Summary.Scores)
}

func TestRingOfOneSiteEqualsHistogram(t *testing.T) {
	s := tableStudy(t, smallBoost)
	for _, label := range labels {
		want := s.hash(oneSite, label)
		for _, ring := range []string{"strategy=ring", "strategy={type: ring, trees_per_visit: 2}"} {
			expect(t, label+ring, s.hash(oneSite, label, ring), want)
		}
	}
}

func TestRingVisitsSitesInTurn(t *testing.T) {
	// Each site can split only on its own column, so a root tells where its tree grew.
	s := tableStudy(t, "{type: boost, trees: 9, depth: 1}")
	s.deal(rewrite(patients(1, 300), "a,b,c,label", func(i int, c []string) string {
		cells := []string{"0", "0", "0", c[3]}
		cells[inTurn(i)] = c[0]
		return strings.Join(cells, ",")
	}), inTurn)
	for perVisit, want := range map[int]struct {
		sites string
		laps  int
	}{1: {"abcabcabc", 3}, 2: {"aabbccaab", 2}, 5: {"aaaaabbbb", 1}} {
		result, sites := s.run(fmt.Sprintf("strategy={type: ring, trees_per_visit: %d}", perVisit)), ""
		for g, i := treesOf(result), 0; i < len(g.Roots); i++ {
			sites += result.Model.Schema.Features[g.Feature[g.Roots[i]]].Name
		}
		expect(t, "sites", sites, want.sites)
		expect(t, "laps", result.Summary.Rounds, want.laps)
		if strings.Contains(sites, "c") {
			expect(t, "warnings", result.Summary.Warnings, nil)
		} else {
			expectWarning(t, result, "before the first lap ends", "15")
		}
	}
}

func TestSamplingFollowsTheSeed(t *testing.T) {
	for set, model := range map[string]string{
		"model.row_sample=0.5":    smallBoost,
		"model.column_sample=0.5": smallBoost,
		"model.bootstrap=true":    "{type: forest, trees: 3, depth: 3, bootstrap: false, features_per_split: all}",
	} {
		s := tableStudy(t, model)
		plain, sampled := s.hash(noHoldouts), s.hash(noHoldouts, set)
		expect(t, set+" changes the model", sampled != plain, true)
		expect(t, set+" repeats", s.runOn(5, noHoldouts, set).Summary.ModelSHA256, sampled)
		expect(t, set+" with another seed differs", s.hash(noHoldouts, set, "seed=99") != sampled, true)
		expect(t, "without "+set+" the seed is idle", s.hash(noHoldouts, "seed=99"), plain)
	}
}

func TestPatienceCanKeepTheModelThatItStartedFrom(t *testing.T) {
	s := newStudy(t)
	first := s.run("model={type: boost, depth: 2}", "stop={patience: 5}")
	must(t, os.Rename(s.path("run"), s.path("first")))
	again := s.run("model={type: boost, from: first, learning_rate: 1, lambda: 0, min_child_weight: 0}", "stop={patience: 2}")
	expect(t, "model", again.Summary.ModelSHA256, first.Summary.ModelSHA256)
	expectWarning(t, again, "that model is kept")
}

func TestTreesThatStopRoundsDropsAreWarnedOf(t *testing.T) {
	expectWarning(t, newStudy(t).run("model=forest"), "30 of its 100 trees")
}
