package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/fed/fedtest"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/strategy"
)

// crashJobs are changes to newStudy's job. A strategy joins the test with a line here.
var crashJobs = map[string][]string{
	"fedavg":               {"strategy={type: fedavg, sites_per_round: 2}"},
	"fedprox, kept state":  {"strategy=fedprox", "local={optimizer: adam, keep_optimizer_state: true}"},
	"median, external":     {"strategy={aggregate: median}", "members.external=[c]"},
	"yogi, norms, dropout": {"strategy.server=yogi", "model.layers=[{dense: 6}, batch_norm, relu, dropout]"},
	"patience":             {"stop={rounds: 9, patience: 1}", "local.optimizer.learning_rate=2"},
	"time-outs":            {"members={quorum: 0.5, deadline: 5s}", "simulate.delays=[{share: 0.7}, {share: 0.3, seconds: 9}]"},
	"boost, multiclass":    {"model={type: boost, depth: 2, bins: 8, row_sample: 0.8}", "data.label=colour"},
	"boost, regression":    {"model={type: boost, depth: 2, bins: 4}", "data.label=x"},
	"boost, patience":      {"model={type: boost, depth: 2, bins: 4, learning_rate: 1, lambda: 0}", "stop={rounds: 9, patience: 1}"},
	"forest, two batches":  {"model={type: forest, trees: 12, depth: 2, bins: 4}"},
	"ring":                 {"model={type: boost, trees: 9, depth: 2, bins: 4}", "strategy={type: ring, trees_per_visit: 2}"},
	"newton":               {"model=linear", "stop.rounds=20"},

	"fedasync":      {"strategy={type: fedasync, max_staleness: 1}", "stop={rounds: 3, patience: 2}", randomDelays},
	"fedbuff":       {"strategy={type: fedbuff, server: adam, compress: int8}", "local={optimizer: adam, keep_optimizer_state: true}"},
	"semisync":      {"strategy=semisync", "stop.rounds=3", "members.deadline=2s", "simulate.faults=[{type: dropout, sites: [a]}]"},
	"scaffold":      {"strategy={type: scaffold, sites_per_round: 2, compress: float16}"},
	"ring, network": {"strategy=ring"},

	"scaffold, by a trainer": {byTrainer, "data=null", "strategy={type: scaffold, sites_per_round: 2}", "stop.rounds=3", "simulate.sites.c.test=c.csv"},

	"masked fedavg": {masked, "strategy=scaffold", "stop.rounds=1", noHoldouts, "simulate.sites.d.train=a.csv",
		"members={quorum: 0.5, deadline: 5s}", "simulate.faults=[{type: dropout, sites: [d], probability: 0.99}]"},
	"masked boost": {masked, "model={type: boost, depth: 2, bins: 2}", "stop.rounds=1", "data.use=[colour]", "evaluate.metrics=[accuracy]"},

	"pruned, kept state": {"prune.level=1", "strategy.compress=int8", "local={optimizer: adam, keep_optimizer_state: true}"},
	"pruned by an agent": {byAgent, outOfReach, "strategy.sites_per_round=2"},

	"parameter server, saving always": onClicks("strategy={type: parameter_server, checkpoint_every: 1ns, consistency: bounded, shards: 2, partitions: 2}"),
	"parameter server, saving never":  onClicks("strategy={type: parameter_server, checkpoint_every: 1h, partitions: 2}", "local.optimizer=ftrl"),
	"parameter server, within a round": onClicks("strategy={type: parameter_server, checkpoint_every: 1ns, partitions: 1}", "stop.rounds=1",
		"members.overrides={c: {local: {steps: 2001}}}", "members.sites=[a, b, c]"),
}

var errCrash = errors.New("crash")

// fuse wraps the host and the store, and burns through at a chosen boundary:
// just before or just after one of the calls that the runtime makes to them.
type fuse struct {
	*sim.Host
	*fedtest.Store
	left int
}

func (f *fuse) around(call func() error) error {
	if f.left--; f.left == 0 {
		return errCrash
	}
	err := call()
	if f.left--; f.left == 0 {
		return errCrash
	}
	return err
}

func (f *fuse) Append(entry fed.Entry) error {
	return f.around(func() error { return f.Store.Append(entry) })
}

func (f *fuse) Commit(checkpoint *fed.Checkpoint, records []json.RawMessage) error {
	return f.around(func() error { return f.Store.Commit(checkpoint, records) })
}

// Next and Reply need no fuse of their own: an Append follows each.
func (f *fuse) Submit(ctx context.Context, task *fed.Task) error {
	return f.around(func() error { return f.Host.Submit(ctx, task) })
}

// crashTables spare each of the thousands of restarts the reading of its files.
var crashTables sim.Tables

// live runs a job from what the store holds, in a new process as it were: all that sites had in memory is gone.
func live(t *testing.T, j *job.Job, store *fedtest.Store, boundary int) (*run.Result, error) {
	federation, err := crashTables.Federation(t.Context(), j)
	must(t, err)
	shards := federation.Shards(1)
	pool, err := federation.StartTrainer(toyTrainer["toy"])
	must(t, err)
	executor := &fed.Executor{Job: federation.Job, Ops: strategy.OpsOf(federation.Job, shards.Dial), States: store, Vault: &store.Vault, Threads: 1, Open: federation.Open, Trainer: pool}
	f := &fuse{Host: sim.NewHost(executor, federation.Roster, shards.Conditions, 1+boundary&1), Store: store, left: boundary}
	defer f.Close()
	rt, err := fed.Open(t.Context(), federation.Job, f, f, func() *strategy.Job { return federation.Strategy(1, shards) })
	if err != nil {
		return nil, err
	}
	defer rt.Close()
	for !rt.Done() {
		if _, err := rt.Step(t.Context()); err != nil {
			return nil, err
		}
	}
	return rt.Strategy().Result(rt)
}

func TestCrashAtEveryBoundary(t *testing.T) {
	const never = -1
	for name, sets := range crashJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, calm := newStudy(t).withAgent(2, 1).load(append([]string{"stop.rounds=2"}, sets...)...), &fedtest.Store{}
			want, err := live(t, j, calm, never)
			must(t, err)

			for boundary := 1; !t.Failed(); boundary++ {
				store := &fedtest.Store{}
				if _, err := live(t, j, store, boundary); err == nil {
					t.Logf("%d boundaries", boundary)
					expect(t, "enough boundaries", boundary > 100, true)
					return
				} else if !errors.Is(err, errCrash) {
					t.Fatalf("boundary %d: %v", boundary, err)
				}
				// The recovery is cut short too, and so is sometimes recovered from.
				got, err := live(t, j, store, 1+boundary%23)
				if errors.Is(err, errCrash) {
					got, err = live(t, j, store, never)
				}
				if err != nil {
					t.Fatalf("after boundary %d: %v", boundary, err)
				}
				expect(t, "the model", got.Model.SHA256(), want.Model.SHA256())
				expect(t, "the summary", got.Summary, want.Summary)
				expect(t, "the records", asText(store.Records), asText(calm.Records))
			}
		})
	}
}

func asText(records []json.RawMessage) (text string) {
	for _, record := range records {
		text += string(record) + "\n"
	}
	return text
}
