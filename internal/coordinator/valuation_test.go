package coordinator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/value"
	"github.com/consort-fl/consort/internal/wire"
)

func (f *federation) startValuation(v *wire.Valuation) (string, error) {
	response, err := f.admin.Jobs.StartValuation(f.ctx, &wire.StartValuationRequest{Valuation: v})
	return response.GetId(), err
}

// wantSimulatorsValues waits for a valuation, and compares it and the valued job's ledger with a simulation.
func (f *federation) wantSimulatorsValues(id string, v *wire.Valuation, set ...string) (got *value.Result) {
	f.Helper()
	want, err := sim.Value(f.ctx, f.simulatedJob(set...), v.Metric, int(v.Permutations), sim.Options{Out: filepath.Join(f.TempDir(), "value")})
	f.ok(err)
	f.result(id, &got)
	f.wantEqual(got, want)
	f.wantEqual(len(only(f.entries(f.admin, id), ledger.Coalition)), want.Trainings)

	var lineage ledger.Lineage
	for _, e := range f.entries(f.admin, v.JobId) {
		lineage.Add(e)
	}
	onLastUpdate := map[string]*float64{}
	for _, row := range lineage.Rows(&ledger.Head{}) {
		onLastUpdate[row.Origin] = row.Contribution
	}
	for name, site := range want.Sites {
		f.wantEqual(onLastUpdate[name], &site.Value)
	}
	return got
}

func (f *federation) writeFile(name string, content []byte) string {
	path := filepath.Join(f.TempDir(), name)
	f.ok(os.WriteFile(path, content, 0o600))
	return path
}

func TestDeployedValuationEqualsTheSimulators(t *testing.T) {
	for name, test := range map[string]struct {
		set          []string
		metric       string
		permutations int32
	}{
		"kept optimizer state":  {set: []string{"local={optimizer: adam, keep_optimizer_state: true}"}},
		"boosting, sampled":     {set: []string{"model={type: boost, depth: 2, bins: 8}", "stop.rounds=2"}, metric: "auc", permutations: 2},
		"regression, external":  {set: []string{"model=linear", "stop.rounds=20", "data.label=bmi", "members.external=[south]"}},
		"some sites in a round": {set: []string{"strategy.sites_per_round=2", "members.overrides.west.local.steps=2", "stop.rounds=6"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t)
			for _, name := range []string{"east", "south", "west"} {
				f.agent(name)
			}
			set := append([]string{allThree}, test.set...)
			v := &wire.Valuation{JobId: f.submit(f.admin, set...), Metric: test.metric, Permutations: test.permutations}
			f.wantEnd(v.JobId, wire.Done)
			f.wantSimulatorsValues(must(f.startValuation(v)), v, set...)
		})
	}
}

// valueAcrossRestarts has west work on a job and on its valuation, during which the coordinator restarts after each of its replies.
func (f *federation) valueAcrossRestarts(west *scripted, set ...string) (id string, v *wire.Valuation) {
	f.Helper()
	v = &wire.Valuation{JobId: f.submit(f.admin, set...)}
	west.join(v.JobId)
	west.workToEnd(v.JobId)
	f.wantEnd(v.JobId, wire.Done)
	id = must(f.startValuation(v))
	west.join(id)
	f.workTogether(id, func(*scripted, *wire.Task, []byte) { f.restart() }, west)
	return id, v
}

func TestValuationWithKeptStateOutlastsRestarts(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	set := []string{eastAndWest, "local={optimizer: adam, keep_optimizer_state: true}"}
	id, v := f.valueAcrossRestarts(f.scripted("west"), set...)
	f.wantSimulatorsValues(id, v, set...)
	f.wantEqual(len(only(f.entries(f.admin, v.JobId), ledger.Contribution)), 2)
	f.wantEntries(only(f.entries(f.admin, id), ledger.Coalition, ledger.State, ledger.Update, ledger.Model), "0 state (coordinator) running",
		"1 coalition (coordinator)", "2 coalition (coordinator)", "3 coalition (coordinator)", "3 state (coordinator) done")
	f.waitFor("the valuation's blobs to go", func() bool { return len(f.blobFiles(id, "*")) == 0 })
}

func TestSiteWithOneClassIsAloneWorthNoMoreThanNoSite(t *testing.T) {
	f := newFederation(t)
	file := f.writeFile("east.csv", regexp.MustCompile(`(?m),yes$`).ReplaceAll(must(os.ReadFile(filepath.Join(clinics, "east.csv"))), []byte(",no")))
	f.runAgent(f.agentOptions("east", file))
	set := []string{eastAndWest, "model={type: boost, depth: 1, bins: 8}", "stop.rounds=1"}
	id, v := f.valueAcrossRestarts(f.scripted("west"), set...)
	got := f.wantSimulatorsValues(id, v, append(set, fmt.Sprintf("simulate.sites.east.train=%q", file))...)
	if !slices.ContainsFunc(got.Coalitions, func(c value.Coalition) bool { return slices.Equal(c.Sites, []string{"east"}) && c.Value == got.None }) {
		t.Errorf("no site is worth %v, and the coalitions %v", got.None, got.Coalitions)
	}
	f.wantWords(strings.Join(got.Warnings, "\n"), "nothing to learn")
}

func TestEveryTrainingOfAValuationStartsFromTheJobsModelFrom(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	earlier := f.submit(f.admin, "members.sites=[east]")
	file := f.writeFile("earlier.safetensors", f.model(earlier))
	id, v := f.valueAcrossRestarts(f.scripted("west"), eastAndWest, "model.from="+earlier)
	f.wantSimulatorsValues(id, v, eastAndWest, fmt.Sprintf("model.from=%q", file))
	f.wantEqual(f.entries(f.admin, id)[0].Metadata["from_sha256"], wire.Hash(f.model(earlier)))
}

func TestRepeatedValuationIsTheSameJobAndItsValuesCountAgain(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	f.agent("west")
	valued := f.submit(f.admin, eastAndWest)
	f.wantEnd(valued, wire.Done)
	var ids []string
	for _, metric := range []string{"log_loss", "auc", "", "log_loss"} {
		v := &wire.Valuation{JobId: valued, Metric: metric}
		ids = append(ids, must(f.startValuation(v)))
		f.wantSimulatorsValues(ids[len(ids)-1], v, eastAndWest)
	}
	f.wantEqual(ids[2:], []string{ids[0], ids[0]})
	f.wantEqual(len(only(f.entries(f.admin, valued), ledger.Contribution)), 6)
}

func TestValuationLeavesOutASiteThatHasLeft(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	south := f.scripted("south")
	valued := f.submit(f.admin, "members={sites: [east, south], quorum: 0.5}",
		"members.overrides.south.local.steps=2", "strategy.sites_per_round=2")
	south.join(valued)
	south.workUntilTraining(valued, 2)
	south.say(valued, wire.Left, "enough")
	f.wantEnd(valued, wire.Done)
	var got value.Result
	f.result(must(f.startValuation(&wire.Valuation{JobId: valued})), &got)
	f.wantEqual(got.Sites, map[string]*value.Site{"east": {Value: got.All - got.None}})
	f.wantWords(strings.Join(got.Warnings, "\n"), "another model than the job's")
}

func TestFailedValuationGoesOnWhenItIsStartedAgain(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	west := f.scripted("west")
	v := &wire.Valuation{JobId: f.submit(f.admin, eastAndWest)}
	west.join(v.JobId)
	west.workToEnd(v.JobId)
	id := must(f.startValuation(v))
	west.join(id)
	task := west.next(id)
	for ; task.Training < 1 || idOf(task).Round < 2; task = west.next(id) {
		f.ok(west.answer(task, west.compute(task)))
	}
	west.fail(task, "out of memory")
	f.wantEnd(id, wire.Failed, "out of memory")
	f.wantEqual(must(f.startValuation(v)), id)
	west.workToEnd(id)
	f.wantSimulatorsValues(id, v, eastAndWest)
}

func TestValuationThatCannotFinishGivesWayToANewOne(t *testing.T) {
	f := newFederation(t)
	west := f.scripted("west")
	v := &wire.Valuation{JobId: west.finished(f.admin)}
	deserted := must(f.startValuation(v))
	west.join(deserted)
	west.workUntilTraining(deserted, 1)
	west.say(deserted, wire.Left, "not today")
	f.wantEnd(deserted, wire.Failed, "not today")
	cancelled := must(f.startValuation(v))
	f.ok(failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: cancelled})))
	id := must(f.startValuation(v))
	if cancelled == deserted || id == deserted || id == cancelled {
		t.Fatalf("the valuations are %s, %s and %s", deserted, cancelled, id)
	}
	west.join(id)
	west.workToEnd(id)
	f.wantSimulatorsValues(id, v, westAlone)
}

func TestWhatCannotBeValuedIsRefusedAtOnce(t *testing.T) {
	f := newFederation(t)
	west := f.scripted("west")
	done, deleted := west.finished(f.admin), west.finished(f.admin)
	f.ok(failure(f.admin.Jobs.DeleteModel(f.ctx, &wire.DeleteModelRequest{JobId: deleted})))
	for _, test := range []struct {
		*wire.Valuation
		code  connect.Code
		words string
	}{
		{nil, connect.CodeNotFound, "no job"},
		{&wire.Valuation{JobId: f.submit(f.admin, westAlone)}, connect.CodeFailedPrecondition, "once it is done"},
		{&wire.Valuation{JobId: deleted}, connect.CodeFailedPrecondition, "was deleted"},
		{&wire.Valuation{JobId: f.customJob(f.admin, west.Client).Name}, connect.CodeInvalidArgument, "a custom one"},
		{&wire.Valuation{JobId: must(f.startValuation(&wire.Valuation{JobId: done}))}, connect.CodeInvalidArgument, "itself a valuation"},
		{&wire.Valuation{JobId: done, Metric: "calibration"}, connect.CodeInvalidArgument, "calibration"},
		{&wire.Valuation{JobId: done, Metric: "rmse"}, connect.CodeInvalidArgument, "rmse"},
		{&wire.Valuation{JobId: done, Permutations: -1}, connect.CodeInvalidArgument, "permutations"},
	} {
		f.wantRefusal(failure(f.startValuation(test.Valuation)), test.code, test.words)
	}
}
