package coordinator_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/wire"
)

// entries returns an account's view of a ledger, whose proofs and signatures must verify.
func (f *federation) entries(reader *remote.Client, id string) (entries []*ledger.Entry) {
	f.Helper()
	f.ok(failure(reader.ReadLedger(f.ctx, id, io.Discard, func(e *ledger.Entry) { entries = append(entries, e) })))
	return entries
}

// outlines gives each entry as "ROUND KIND ORIGIN STATE".
func outlines(entries []*ledger.Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(e.Round, e.Kind, e.Origin, e.State)))
	}
	return lines
}

func (f *federation) wantEntries(entries []*ledger.Entry, want ...string) {
	f.Helper()
	f.wantEqual(outlines(entries), want)
}

func (f *federation) wantEqual(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("-want +got:\n%s", diff)
	}
}

func only(entries []*ledger.Entry, kinds ...string) []*ledger.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *ledger.Entry) bool { return !slices.Contains(kinds, e.Kind) })
}

// result reads the JSON of a job's summary, or of a valuation's values.
func (f *federation) result(id string, into any) {
	f.Helper()
	f.wantEnd(id, wire.Done)
	f.ok(json.Unmarshal([]byte(must(f.admin.Jobs.GetResult(f.ctx, &wire.GetResultRequest{JobId: id})).SummaryJson), into))
}

// recordedJob is a job of olga's, done by east and west.
type recordedJob struct {
	id         string
	olga       *remote.Client
	east, west *scripted
	terms      string
	sent, ops  map[string]string // each reply's hash and op, by its site and task
}

func (f *federation) recordJob(afterReply func(), set ...string) *recordedJob {
	f.Helper()
	j := &recordedJob{olga: f.account("olga", identity.User), east: f.scripted("east"), west: f.scripted("west"), sent: map[string]string{}, ops: map[string]string{}}
	j.id = f.submit(j.olga, append(set, eastAndWest)...)
	j.terms = j.west.poll().Offers[0].Terms()
	j.west.join(j.id)
	j.east.join(j.id)
	f.workTogether(j.id, func(s *scripted, task *wire.Task, output []byte) {
		j.sent[s.name+task.Id], j.ops[s.name+task.Id] = wire.Hash(output), task.Op
		afterReply()
	}, j.east, j.west)
	return j
}

func TestLedgerRecordsABuiltInJobOnceHoweverOftenItRestarts(t *testing.T) {
	for name, restarts := range map[string]bool{"calm": false, "restarted after every reply": true} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t)
			j := f.recordJob(map[bool]func(){true: f.restart, false: func() {}}[restarts])
			entries, want := f.entries(j.olga, j.id), []string{"0 job olga", "0 member west joined", "0 member east joined", "0 state (coordinator) running"}
			want = append(want, slices.Repeat([]string{"0 statistics east", "0 statistics west"}, 5)...)
			want = append(want, "0 model (coordinator)")
			for _, round := range []string{"1", "2", "3"} {
				want = append(want, round+" update east", round+" update west", round+" model (coordinator)")
			}
			f.wantEntries(entries, append(want, "3 final (coordinator)")...)

			f.wantEqual([]string{entries[0].SHA256, entries[0].Terms, entries[1].Terms}, []string{wire.Hash([]byte(jobText)), j.terms, j.terms})
			f.wantEqual(entries[1].Key, j.west.Profile().PublicKey())
			for _, e := range only(entries, ledger.Statistics, ledger.Update) {
				f.wantEqual(e.SHA256, j.sent[e.Origin+e.Task])
			}
			for _, e := range only(entries, ledger.Model)[1:] { // each is the result of a job that stops there
				result := must(sim.Run(f.ctx, f.simulatedJob(eastAndWest, fmt.Sprint("stop.rounds=", e.Round)), sim.Options{Out: filepath.Join(f.TempDir(), "run")}))
				f.wantEqual(e.SHA256, wire.Hash(must(binary.Append(nil, binary.LittleEndian, result.Model.Weights))))
			}
			var summary run.Summary
			f.result(j.id, &summary)
			final, file := entries[len(entries)-1], f.model(j.id)
			f.wantEqual([]any{final.SHA256, final.Size, final.Metadata["model_sha256"]}, []any{wire.Hash(file), int64(len(file)), summary.ModelSHA256})
		})
	}
}

func TestEveryStrategyRecordsSignedUpdatesAndItsModels(t *testing.T) {
	for name, set := range map[string][]string{
		"large replies": {largeModel},
		"kept state":    {"local={optimizer: adam, keep_optimizer_state: true}"},
		"boost":         {"model={type: boost, depth: 2, bins: 8}"},
		"forest":        {"model={type: forest, trees: 3, depth: 2, bins: 8}", "stop=null"},
		"ring":          {"model={type: boost, trees: 4, depth: 2, bins: 8}", "strategy={type: ring, trees_per_visit: 2}"},
		"newton":        {"model=linear", "stop.rounds=20"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t)
			j := f.recordJob(func() {}, set...)
			var summary run.Summary
			f.result(j.id, &summary)
			entries := f.entries(j.olga, j.id)
			recorded, trains := map[string]string{}, map[string]bool{}
			for _, e := range only(entries, ledger.Update) {
				recorded[e.Origin+e.Task], trains[e.Op] = e.SHA256, true
			}
			maps.DeleteFunc(j.sent, func(task, _ string) bool { return !trains[j.ops[task]] })
			f.wantEqual(recorded, j.sent)
			hashes, rounds := map[string]bool{}, 0
			for _, e := range only(entries, ledger.Model) {
				if e.Round > 0 {
					hashes[e.SHA256], rounds = true, rounds+1
					f.wantEqual(e.Round, rounds)
				}
			}
			if len(recorded) < int(summary.Updates) || rounds != summary.Rounds || len(hashes) < min(3, rounds) {
				t.Errorf("%d updates and %d models, %d of them different, are recorded of %+v", len(recorded), rounds, len(hashes), summary)
			}
		})
	}
}

func TestMembersViewHoldsOnlyItsOwnEntries(t *testing.T) {
	f := newFederation(t)
	j := f.recordJob(func() {})
	rewards := []*wire.Credit{{Kind: ledger.Reward, Member: "east", Amount: 1}, {Kind: ledger.Reward, Member: "west", Amount: 2}}
	f.ok(failure(j.olga.Ledgers.AddCredits(f.ctx, &wire.AddCreditsRequest{JobId: j.id, Credits: rewards})))
	all, view := f.entries(j.olga, j.id), f.entries(j.west.Client, j.id)
	f.wantEntries(view, slices.Concat(
		[]string{"0 job olga", "0 member west joined", "0 state (coordinator) running"}, slices.Repeat([]string{"0 statistics west"}, 5),
		[]string{"1 update west", "2 update west", "3 update west", "3 final (coordinator)", "3 reward olga"})...)
	for _, e := range view {
		f.wantEqual(e, all[e.ID])
	}
	reward := view[len(view)-1]
	f.wantEqual([]any{reward.About, *reward.Amount}, []any{only(view, ledger.Update)[2].ID, 2.0})

	rewards[0].Amount, rewards[1].Member = 9, "olga"
	f.wantRefusal(failure(j.olga.Ledgers.AddCredits(f.ctx, &wire.AddCreditsRequest{JobId: j.id, Credits: rewards})), connect.CodeFailedPrecondition, "not a member")
	f.wantEqual(len(f.entries(j.olga, j.id)), len(all))
}

func TestLedgerRecordsDecisionsAndStatesButNoUnusableReply(t *testing.T) {
	f := newFederation(t)
	west, east := f.scripted("west"), f.scripted("east")
	id := f.submit(f.admin, eastAndWest, "members.minimum=1")
	for _, state := range []string{wire.Pending, wire.Declined, wire.Declined} {
		east.say(id, state, "not now")
	}
	f.wantRefusal(failure(west.Sites.SetMembership(f.ctx, &wire.SetMembershipRequest{JobId: id, State: wire.Joined})), connect.CodeInvalidArgument, "signature")
	west.join(id)
	f.ok(west.answer(west.workUntilTraining(id, 2), []byte("no update")))
	f.wantEnd(id, wire.Failed)
	west.say(id, wire.Left, "enough")
	f.ok(failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: id})))
	f.wantEntries(only(f.entries(f.admin, id), ledger.Member, ledger.State, ledger.Update),
		"0 member east declined", "0 member west joined", "0 state (coordinator) running", "1 update west",
		"1 state (coordinator) failed", "1 member west left", "1 state admin cancelled")
	f.wantEntries(only(f.entries(west.Client, id), ledger.Update), "1 update west")
	f.wantRefusal(east.CheckHead(f.ctx, id), connect.CodeNotFound)
}

func TestAgentRefusesARewrittenHistory(t *testing.T) {
	for _, refused := range []string{"tasks", "result"} {
		t.Run(refused, func(t *testing.T) {
			f := newFederation(t)
			west, east := f.agentOptions("west", filepath.Join(clinics, "west.csv")), f.scripted("east")
			stopWest, id := f.runAgent(west), f.submit(f.admin, eastAndWest)
			f.waitFor("west to join", func() bool { return len(f.entries(f.admin, id)) == 2 })
			backup := filepath.Join(t.TempDir(), "backup")
			f.stop()
			f.ok(os.CopyFS(backup, os.DirFS(f.options.Dir)))
			f.start()
			east.join(id)
			east.workUntilTraining(id, 1)
			stopWest()
			f.options.Dir = backup
			f.restart()
			east.join(id)

			if refused == "tasks" {
				f.runAgent(west)
				if task := east.next(id); task != nil {
					_ = east.answer(task, east.compute(task)) // the job may have failed by now
				}
				f.wantEnd(id, wire.Failed, "west", "refuses the job's ledger")
				return
			}
			standIn := f.playing(f.client(must(identity.LoadProfile(west.ProfilePath()))))
			standIn.join(id)
			f.workTogether(id, func(*scripted, *wire.Task, []byte) {}, east, standIn)
			f.wantEnd(id, wire.Done)
			f.runAgent(west)
			f.waitFor("the agent to hear of the end", func() bool { return strings.Contains(f.log.String(), "the site's part in the job is over") })
			f.wantWords(f.log.String(), "refusing the job's result")
			if _, err := os.Stat(west.ModelPath(id)); err == nil {
				t.Error("the agent has taken the model")
			}
		})
	}
}
