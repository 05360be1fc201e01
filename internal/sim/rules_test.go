package sim_test

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/tensor"
)

// scripted has three of threeWeights' sites. If each is asked again at once, they reply in the order a, b, a, d, b, a.
func scripted(t *testing.T) *study {
	s := threeWeights(t)
	s.sets = []string{"members.sites=[a, b, d]", "simulate.delays=[{sites: [a], seconds: 2}, {sites: [b], seconds: 3}, {sites: [d], seconds: 5}]"}
	return s
}

// Under these, an update that is t rounds old counts 1/(1+t).
const (
	halfMixing  = "strategy={type: fedasync, mixing: 0.5, staleness: {a: 1}}"
	bufferOfTwo = "strategy={type: fedbuff, buffer: 2, staleness: {a: 1}}"
	halfReplies = "strategy={type: semisync, mixing: 0.5, staleness: {a: 1}}"
)

func TestRulesByHand(t *testing.T) {
	for name, c := range map[string]struct {
		sets    []string
		want    []float32
		seconds float64
	}{
		// Half way to a's (2, 0, 1); a quarter to b's (1, 1, 1); a quarter to a's (2, 0, 1); an eighth to d's (1, -3, -3).
		"fedasync, 1": {[]string{halfMixing}, []float32{1.5, 0, 0.5}, 2},
		"fedasync, 2": {[]string{halfMixing, "stop.rounds=2"}, []float32{1.375, 0.25, 0.625}, 3},
		"fedasync, 3": {[]string{halfMixing, "stop.rounds=3"}, []float32{1.53125, 0.1875, 0.71875}, 4},
		"fedasync, 4": {[]string{halfMixing, "stop.rounds=4"}, []float32{1.46484375, -0.2109375, 0.25390625}, 5},
		// d is dropped, and a quarter of the way to b's (7/6, 0.75, 1.125) takes its place.
		"max_staleness": {[]string{halfMixing, "stop.rounds=4", "strategy.max_staleness=1"}, []float32{1.1484375 + 7.0/24, 0.328125, 0.8203125}, 6},
		// The mean of a and b; then half the mean of a and d, both from the first weights.
		"fedbuff, 1":           {[]string{bufferOfTwo}, []float32{1.5, 0.5, 1}, 3},
		"fedbuff, 2":           {[]string{bufferOfTwo, "stop.rounds=2"}, []float32{1.75, -0.25, 0.5}, 5},
		"fedbuff, server rate": {[]string{bufferOfTwo, "stop.rounds=2", "strategy.server.learning_rate=2"}, []float32{2.5, -0.5, 1}, 5},
		// 0.3 of a and 0.9 of b; then 0.15 of the late d, and 0.3 of a's new (0.25, 0, 0.25).
		"semisync, 1":      {[]string{halfReplies}, []float32{1.3, 0.9, 1.2}, 3},
		"semisync, 2":      {[]string{halfReplies, "stop.rounds=2"}, []float32{1.375, 0.45, 0.825}, 5},
		"semisync, capped": {[]string{halfReplies, "strategy.mixing=1"}, []float32{1.6, 1, 1.6}, 3},
		// By way of (2, 0, 1) and (5/3, 1/3, 4/3).
		"ring": {[]string{"strategy=ring"}, []float32{5.0 / 3, -3.5, -2.5}, 10},
		// With no control variates yet, it is the mean by rows.
		"scaffold": {[]string{"strategy=scaffold"}, []float32{1.2, 0, 0.2}, 5},
	} {
		result := scripted(t).run(c.sets...)
		expect(t, name, result.Model.Weights, c.want)
		expect(t, name+": seconds", result.Summary.SimulatedSeconds, c.seconds)
	}
}

func TestStalenessDiscountsTheSecondReply(t *testing.T) {
	for staleness, s := range map[string]float32{
		"constant": 1, "polynomial": 1 / math.Sqrt2, "hinge": 1, "{type: hinge, a: 3, b: 0}": 0.25, "{type: exponential, a: 0.25}": 0.75,
	} {
		result := scripted(t).run("strategy={type: fedasync, mixing: 0.5, staleness: "+staleness+"}", "stop.rounds=2")
		expect(t, staleness, result.Model.Weights, []float32{1.5 - s/4, s / 2, 0.5 + s/4})
	}
}

func TestStalenessAndSharesAreRecorded(t *testing.T) {
	s := scripted(t)
	summary := s.run(halfMixing, "stop.rounds=4", "strategy.max_staleness=1").Summary
	var staleness []run.Staleness
	for _, record := range s.records() {
		staleness = append(staleness, *record.Staleness)
	}
	expect(t, "by round", staleness, []run.Staleness{{}, {Mean: 1, Max: 1}, {Mean: 1, Max: 1}, {Mean: 1, Max: 1, Dropped: 1}})
	expect(t, "dropped", *summary.DroppedUpdates, 1)
	expect(t, "by site", []run.Participation{*summary.Sites["a"].Participation, *summary.Sites["b"].Participation, *summary.Sites["d"].Participation},
		[]run.Participation{{Updates: 2, UpdateShare: 0.5, Staleness: 0.5}, {Updates: 2, UpdateShare: 0.5, Staleness: 1}, {Dropped: 1}})
}

func TestFirstFullBufferIsARoundOfFedAvg(t *testing.T) {
	s := newStudy(t)
	s.sets = []string{"simulate={train: c.csv, partition: {type: iid, sites: 4}}", "data.holdout={validation: 0, test: 0}", "stop.rounds=1",
		"model.layers=[{dense: 6}, batch_norm, relu]", "local.batch_size=5"}
	expect(t, "weights", s.run("strategy={type: fedbuff, buffer: 4}").Model.Weights, s.run().Model.Weights)
}

// scaffoldByThePaper takes two steps at rate 0.25 on threeWeights' rows. Each word of rounds names the sites that train.
func scaffoldByThePaper(rounds []string) []float32 {
	const steps, rate, allRows = 2, 0.25, 5
	rows := map[rune][][4]float64{'a': {{1, 0, 1, 3}}, 'b': {{0, 1, 1, 2}, {0, 1, 1, 4}, {1, 1, 1, 1}}, 'd': {{0, 1, 1, -6}}}
	x, c, own := [3]float64{1, 0, 0}, [3]float64{}, map[rune][3]float64{}
	for _, sites := range rounds {
		nextC, sum, trained := c, [3]float64{}, 0.0
		for _, site := range sites {
			y, control, n := x, own[site], float64(len(rows[site]))
			for range steps {
				at := y
				for _, row := range rows[site] {
					for i := range y {
						y[i] -= rate * ((at[0]*row[0]+at[1]*row[1]+at[2]-row[3])*row[i] + c[i] - control[i]) / n
					}
				}
			}
			for i := range y {
				change := (x[i]-y[i])/(steps*rate) - c[i]
				control[i], nextC[i], sum[i] = control[i]+change, nextC[i]+change*n/allRows, sum[i]+n*(y[i]-x[i])
			}
			own[site], trained = control, trained+n
		}
		for i := range x {
			x[i] += sum[i] / trained
		}
		c = nextC
	}
	return []float32{float32(x[0]), float32(x[1]), float32(x[2])}
}

func TestScaffoldFollowsItsPaper(t *testing.T) {
	for _, strategy := range []string{"strategy=scaffold", "strategy={type: scaffold, sites_per_round: 2}"} {
		r := &revolving{rosters: "abd"}
		got := r.run(scripted(t), strategy, "stop.rounds=4", "local={epochs: 2, optimizer: {learning_rate: 0.25}}").Model.Weights
		want := scaffoldByThePaper([]string{r.trained[1], r.trained[2], r.trained[3], r.trained[4]})
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
			t.Errorf("%s: got %v, want %v", strategy, got, want)
		}
	}
}

// Every site's column is constant, so each takes the variance from 1 to almost 0. Their stale deltas would add up to far below it.
func TestStaleUpdatesKeepVariancesPositive(t *testing.T) {
	s := newStudy(t)
	for site, x := range map[string]string{"a": "1", "b": "2", "c": "3"} {
		s.write(site+".csv", "x,label\n"+strings.Repeat(x+",no\n"+x+",yes\n", 20))
	}
	for _, strategy := range []string{"fedasync, mixing: 1", "fedbuff, buffer: 1", "semisync, mixing: 1"} {
		file, err := s.run("model.layers=[batch_norm]", "local.steps=100", "strategy={staleness: constant, compress: int8, type: "+strategy+"}").Model.File()
		must(t, err)
		at := slices.IndexFunc(file.Tensors, func(one tensor.Tensor) bool { return strings.HasSuffix(one.Name, "running_var") })
		if variance := math.Float32frombits(binary.LittleEndian.Uint32(file.Tensors[at].Data)); variance < 0 || variance > 1e-3 {
			t.Errorf("%s: the variance is %v", strategy, variance)
		}
	}
}

func TestCompressionShrinksUpdatesAndKeepsTheModel(t *testing.T) {
	t.Parallel()
	s := newStudy(t)
	s.sets = []string{"model.layers=[{dense: 200}, relu, {dense: 200}, relu]", "stop.rounds=2", "evaluate={every: 2, metrics: [accuracy]}"}
	for _, strategy := range []string{"fedavg", "scaffold", "fedbuff", "ring"} {
		plain := s.run("strategy=" + strategy)
		for compress, want := range map[string]struct{ share, distance float64 }{"float16": {0.5, 2e-3}, "int8": {0.25, 1e-2}} {
			small := s.run("strategy={type: " + strategy + ", compress: " + compress + "}")
			if share := float64(small.Summary.BytesUp) / float64(plain.Summary.BytesUp); share < want.share || share > want.share+0.05 {
				t.Errorf("%s, %s: %.3f of the bytes", strategy, compress, share)
			}
			if !slices.EqualFunc(small.Model.Weights, plain.Model.Weights, func(a, b float32) bool { return math.Abs(float64(a-b)) < want.distance }) {
				t.Errorf("%s, %s: the model is another", strategy, compress)
			}
		}
	}
}

func TestScaffoldOutlastsAScheduleThatEndsAtZero(t *testing.T) {
	s, sets := scripted(t), []string{"strategy=scaffold", "local.schedule={type: cosine, rounds: 2, floor: 0}"}
	expect(t, "weights", s.run(append(sets, "stop.rounds=4")...).Model.Weights, s.run(append(sets, "stop.rounds=2")...).Model.Weights)
}
