package sim_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/strategy/prune"
)

const byAgent, outOfReach = "prune.agent=agent", "stop.target.log_loss=0.01"

// withAgent writes one that has learned nothing, for three levels that each halve the weights.
func (s *study) withAgent(sites int, seed int64) *study {
	agent, err := prune.NewAgent(prune.Purpose{Pruning: job.Pruning{Fraction: 0.5, Levels: 3, Rewind: true}, Sites: sites, TrafficWeight: 1}, seed)
	must(s.t, err)
	s.write("agent", string(agent.Bytes()))
	return s
}

// episode plays the job under a policy, in place of its agent.
func (s *study) episode(policy *prune.Policy, sets ...string) *run.Summary {
	s.t.Helper()
	j := s.load(append([]string{byAgent, outOfReach}, sets...)...)
	f, err := sim.NewFederation(s.t.Context(), j)
	must(s.t, err)
	summary, err := f.Episode(s.t.Context(), j.Seed, policy, 1)
	must(s.t, err)
	return summary
}

func levels(byRound ...int) func(int, []float32) int {
	return func(round int, _ []float32) int { return byRound[round-1] }
}

func expectNear(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 2e-5 }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestLevelZeroIsPlainAveraging(t *testing.T) {
	s := newStudy(t)
	for _, sets := range [][]string{
		{"strategy.sites_per_round=2"},
		{"strategy={type: fedprox, weighting: uniform, server: {learning_rate: 0.5}}", "model.layers=[{dense: 6}, batch_norm, relu, dropout]"},
	} {
		expectNear(t, sets[0], s.run(append(sets, "prune.level=0")...).Model.Weights, s.run(sets...).Model.Weights)
	}
}

// ticketOf is a site's round on y = ((u, v)(w0, w1; w2, w3) + (w4, w5))·(w6, w7) + w8, with two steps to a pass.
func ticketOf(start [9]float64, rows [][3]float64, rewind bool, removals ...int) [9]float64 {
	w, left, gone := start, []int{0, 1, 2, 3, 6, 7}, []int{}
	for _, count := range append([]int{0}, removals...) {
		slices.SortFunc(left, func(a, b int) int { return cmp.Compare(math.Abs(w[a]), math.Abs(w[b])) })
		if gone, left = append(gone, left[:count]...), left[count:]; rewind {
			w = start
		}
		for step := 0; ; step++ {
			for _, i := range gone {
				w[i] = 0
			}
			if step == 2 {
				break
			}
			at := w
			for _, row := range rows {
				u, v := row[0], row[1]
				g, h := at[0]*u+at[2]*v+at[4], at[1]*u+at[3]*v+at[5]
				for i, slope := range []float64{at[6] * u, at[7] * u, at[6] * v, at[7] * v, at[6], at[7], g, h, 1} {
					w[i] -= 0.1 * slope * (at[6]*g + at[7]*h + at[8] - row[2]) / float64(len(rows))
				}
			}
		}
	}
	return w
}

func TestPrunedRoundEqualsAPlainLoop(t *testing.T) {
	s, start, unscaled := threeWeights(t), [9]float64{0.3, -0.5, 0.25, 0.2, 0.01, -0.01, 0.9, 0.7, 0}, data.Scaling{Scale: 1}
	s.sets = []string{"model={type: network, layers: [{dense: 2}], from: start}", "local={steps: 2, optimizer: {type: sgd, learning_rate: 0.1}}"}
	design, err := model.NewDesign(s.load(), &data.Schema{
		Rules: job.Rules{Label: "y", Task: job.Regression}, Target: unscaled,
		Features: []data.Feature{{Name: "u", Scaling: unscaled}, {Name: "v", Scaling: unscaled}},
	})
	must(t, err)
	first := &model.Model{Design: design}
	for _, w := range start {
		first.Weights = append(first.Weights, float32(w))
	}
	file, err := first.File()
	must(t, err)
	s.write("start", string(file.Bytes()))

	for _, rewind := range []bool{true, false} {
		a := ticketOf(start, [][3]float64{{1, 0, 3}}, rewind, 2, 1)
		b := ticketOf(start, [][3]float64{{0, 1, 2}, {0, 1, 4}, {1, 1, 1}}, rewind, 2, 1)
		want, disputed := make([]float32, len(start)), false
		for i := range want {
			want[i], disputed = float32((a[i]+3*b[i])/4), disputed || (a[i] == 0) != (b[i] == 0)
		}
		expect(t, "one site keeps a weight that the other prunes", disputed, true)
		expectNear(t, fmt.Sprint("rewind ", rewind), s.run(fmt.Sprintf("prune={level: 2, fraction: 0.3, rewind: %v}", rewind)).Model.Weights, want)
	}
}

func TestPrunedRoundsRecordTheirCost(t *testing.T) {
	s := newStudy(t).withAgent(3, 1)
	s.sets = []string{"model.layers=[{dense: 64}, relu, {dense: 64}, relu]", "stop.rounds=2", "simulate.delays=[{share: 1, seconds: 5}]"}
	dense := s.run("prune.level=0").Summary
	full := float64(s.records()[0].Prune.BytesUp)
	result := s.run("prune={level: 2, fraction: 0.5}")
	for i, record := range s.records() {
		expect(t, "the round", record.Prune, &run.PrunedRound{Level: 2, Sparsity: 0.75, Passes: 9, BytesUp: record.Prune.BytesUp})
		expect(t, "the time", record.SimulatedSeconds, float64(15*(i+1)))
		share := float64(record.Prune.BytesUp) / full
		expect(t, fmt.Sprint("the upload's share, ", share, ", is as stated"), math.Abs(share-result.Summary.Prune.UploadShare) < 0.02 && share < 0.33, true)
	}
	expect(t, "level 0", dense.Prune, &run.PrunedRun{Levels: []int{2, 0, 0, 0, 0}, UploadShare: 1, Passes: 6})
	expect(t, "level 2", result.Summary.Prune, &run.PrunedRun{Levels: []int{0, 0, 2, 0, 0}, UploadShare: result.Summary.Prune.UploadShare, Passes: 18})

	summary := s.run(byAgent, "stop.target.accuracy=0.99", "prune.traffic_weight=0.5").Summary
	passes, reward, accuracy := int64(3*4), 0.0, 0.0 // the probe's
	for _, record := range s.records() {
		passes, reward, accuracy = passes+int64(3*(record.Prune.Level+1)), reward+*record.Prune.Reward, accuracy+record.Validation.Values["accuracy"]
	}
	expect(t, "the passes", summary.Prune.Passes, passes)
	expect(t, "the time", summary.SimulatedSeconds, 5*float64(passes)/3)
	expect(t, "the rewards", []float64{reward, *summary.Prune.Reward}, slices.Repeat([]float64{accuracy - 2*0.99 - 2*0.5*summary.Prune.UploadShare}, 2))
}

func TestPruningSparesNormsAlsoWhenCompressed(t *testing.T) {
	s := newStudy(t)
	s.sets = []string{"model.layers=[{dense: 40}, batch_norm, relu]", "prune={level: 1, fraction: 0.5}", "members.sites=[c]", "stop.rounds=1"}
	exact, bytes := s.run().Model, s.records()[0].Prune.BytesUp
	coded, n := s.run("strategy.compress=int8").Model.Weights, exact.Network()
	expect(t, "int8 is smaller", s.records()[0].Prune.BytesUp < bytes, true)
	expect(t, "the running statistics", coded[n.Layout.Parameters:], exact.Weights[n.Layout.Parameters:])
	zeros, prunable := 0, 0
	for i, w := range exact.Weights {
		isPrunable := n.Prunable()[i/32]>>(i%32)&1 == 1
		if isPrunable {
			prunable++
		}
		if isPrunable && w == 0 {
			zeros++
			expect(t, "a pruned weight", coded[i], 0)
		}
		expect(t, fmt.Sprint("weight ", i, " is near its exact value"), math.Abs(float64(w-coded[i])) < 0.02, true)
	}
	expect(t, "the zeros", zeros, prunable/2)
}

func TestOnlyTheLastPassKeepsOptimizerState(t *testing.T) {
	s := newStudy(t).withAgent(3, 1)
	s.sets = []string{"local={batch_size: 100, optimizer: {type: adam, learning_rate: 0.05}, keep_optimizer_state: true}"}
	// Nothing has been kept before round 1, so keeping changes that round only if one pass leaves state for the next.
	first := []string{"prune={level: 2, fraction: 0.5}", "stop.rounds=1"}
	expect(t, "three passes", s.hash(first...), s.hash(append(first, "local.keep_optimizer_state=false")...))
	want := s.hash("prune={level: 1, fraction: 0.5}")
	expect(t, "after a probe", s.episode(&prune.Policy{Choose: levels(1, 1, 1)}).ModelSHA256, want)
	expect(t, "state matters", s.hash("prune={level: 1, fraction: 0.5}", "local.keep_optimizer_state=false") != want, true)
}

func TestFixedLevelNeedsNoProbeTargetOrValidationRows(t *testing.T) {
	summary := newStudy(t).run("prune.level=1", "data.holdout.validation=0").Summary
	expect(t, "the passes", summary.Prune.Passes, 2*summary.Updates)
	expect(t, "the reward", summary.Prune.Reward, nil)
	expect(t, "a profile", summary.Sites["a"].Profile, nil)
}

func TestRoundRefreshesOnlyItsOwnLevelsAndSites(t *testing.T) {
	const stale = 7
	probe := func() prune.Profiles {
		return prune.Profiles{"a": {stale, stale, stale}, "b": {stale, stale, stale}, "c": {stale, stale, stale}}
	}
	s, shared := newStudy(t).withAgent(2, 1), probe()
	for level := range 4 {
		var fresh []int
		for _, site := range s.episode(&prune.Policy{Choose: levels(level), Probe: shared}, "stop.rounds=1", "strategy.sites_per_round=2").Sites {
			first := slices.Index(append(slices.Clone(site.Profile), stale), stale)
			fresh = append(fresh, first)
			expect(t, "the higher levels", site.Profile[first:], probe()["a"][first:])
		}
		expect(t, "fresh entries by site", slices.Sorted(slices.Values(fresh)), []int{0, level, level})
	}
	expect(t, "the shared probe", shared, probe())
}

func TestProbeIsEachLevelsScoreLessThatOfLevelZero(t *testing.T) {
	s := newStudy(t).withAgent(1, 1)
	s.sets = []string{"members.sites=[c]", "stop.rounds=1", "local={batch_size: 100, steps: 5}"} // whole batches, so that no draw matters
	loss := func(level int) float64 {
		return s.run(fmt.Sprintf("prune={level: %d, fraction: 0.5}", level)).Summary.Validation.Values["log_loss"]
	}
	profile := s.episode(&prune.Policy{Choose: levels(0)}, "stop.target.log_loss=0.5").Sites["c"].Profile
	expect(t, "the levels", len(profile), 3)
	for i, change := range profile {
		expectNear(t, fmt.Sprint("level ", i+1), []float32{float32(change)}, []float32{float32((loss(0) - loss(i+1)) / 0.5)})
	}
}

func TestStateDependsOnNeitherNamesNorTheDraw(t *testing.T) {
	s, profiles := newStudy(t).withAgent(3, 1), [][]float64{{0.01, 0.02, -9}, {-0.1, 0, 0.1}, {0.01, -0.02, 0}}
	for turn := range 3 {
		var states [][]float32
		policy := &prune.Policy{
			Probe:  prune.Profiles{"a": profiles[turn], "b": profiles[(turn+1)%3], "c": profiles[(turn+2)%3]},
			Choose: func(_ int, state []float32) int { states = append(states, state); return 0 },
		}
		s.episode(policy, "stop={rounds: 2, target: {accuracy: 0.99}}", fmt.Sprint("seed=", turn))
		first, second := states[0], states[1]
		expect(t, "the profiles, and no change yet", first[:10], []float32{-1, 0, 1, 0.1, -0.2, 0, 0.1, 0.2, -5, 0})
		expect(t, "the rounds used", []float32{first[11], second[11]}, []float32{0, 0.5})
		expect(t, "short of the target", first[10] < 0 && second[10] < 0, true)
	}
}

func TestAgentThatDoesNotFitIsRefused(t *testing.T) {
	s := newStudy(t).withAgent(2, 1)
	_, err := s.try(byAgent, outOfReach)
	expectRefusal(t, err, "trained for 2 sites per round, but this job has 3")
	_, err = s.try("prune={level: 16, fraction: 0.9}")
	expectRefusal(t, err, "would leave none")
}

func TestAgentTakesFewerSitesThanItsJobAsksFor(t *testing.T) {
	sets := []string{byAgent, outOfReach, "simulate={train: c.csv, partition: {type: dirichlet, sites: 8, alpha: 0.01}}", "strategy.sites_per_round=8"}
	summary := newStudy(t).withAgent(8, 1).run(sets...).Summary
	expect(t, "three rounds of fewer than 8", summary.Rounds == 3 && summary.Updates < 3*8, true)
}

func TestPrecisionOfNoPredictedEventIsRewardedAsZero(t *testing.T) {
	s := newStudy(t).withAgent(3, 1)
	s.run(byAgent, "stop.target.precision=0.9", "evaluate.threshold=0.9999", "prune.traffic_weight=0")
	expect(t, "the reward", *s.records()[0].Prune.Reward, -0.9)
}

func TestAgentWarnsOfATargetThatTheFirstRoundReaches(t *testing.T) {
	summary := newStudy(t).withAgent(3, 1).run(byAgent, "stop.target.accuracy=0.01").Summary
	expect(t, "warned", strings.Contains(fmt.Sprint(summary.Warnings), "little to choose"), true)
}

func TestJobWithAnAgentIsComparedAndValued(t *testing.T) {
	s := newStudy(t).withAgent(3, 1)
	_, plain := s.compare(outOfReach)
	_, pruned := s.compare(byAgent, outOfReach)
	expect(t, "a site alone and the pooled rows train unpruned", []any{pruned[0].Test, pruned[4].Test}, []any{plain[0].Test, plain[4].Test})

	s = centralStudy(t).withAgent(3, 1)
	result := s.value("", byAgent, outOfReach)
	expect(t, "the sites", slices.Sorted(maps.Keys(result.Sites)), []string{"a", "b", "c"})
	expect(t, "the worth of all", result.All, -s.run(byAgent, outOfReach).Summary.Validation.Values["log_loss"])
}

func TestRunResumesOnlyWithTheSameAgent(t *testing.T) {
	s := newStudy(t).withAgent(3, 1)
	s.sets = []string{byAgent, outOfReach}
	want := s.run().Summary
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o := sim.Options{Out: s.path("resumed"), Resume: true, Watch: func(notice any) {
		if _, ok := notice.(run.Record); ok {
			interrupt()
		}
	}}
	_, err := sim.Run(ctx, s.load(), o)
	expect(t, "interrupted", err != nil, true)
	_, err = sim.Run(t.Context(), s.withAgent(3, 2).load(), o)
	expectRefusal(t, err, "agent has changed")
	got, err := sim.Run(t.Context(), s.withAgent(3, 1).load(), o)
	must(t, err)
	expect(t, "the summary", got.Summary, want)
}
