package coordinator_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

func (f *federation) database() *sql.DB {
	db := must(sql.Open("sqlite", filepath.Join(f.options.Dir, "consort.db")+"?_pragma=busy_timeout(10000)"))
	f.Cleanup(func() { f.ok(db.Close()) })
	return db
}

func TestCollectingTakesOnlyWhatNothingNeeds(t *testing.T) {
	f := newFederation(t)
	west, kept, content := f.scripted("west"), f.beside(), []byte("left over")
	done, running := west.finished(f.admin), f.submit(f.admin, westAlone, largeModel)
	west.join(running)
	west.workUntilTraining(running, 2)
	for _, id := range []string{done, "never-submitted"} {
		f.ok(kept.Blobs.Put(f.ctx, storage.JobKey(id, wire.Hash(content), storage.KeptTag), bytes.NewReader(content), false))
	}
	f.ok(f.admin.Upload(f.ctx, wire.ModelSlot, naming(content), reading(content)))
	uploads := func() int { return len(must(filepath.Glob(filepath.Join(f.options.Dir, "blobs", "user-*", "*")))) }

	f.ok(kept.Collect(f.ctx, time.Now()))
	f.wantEqual([]int{len(f.blobFiles(done, "*")), len(f.blobFiles("never-submitted", "*")), uploads()}, []int{1, 1, 1})
	f.ok(kept.Collect(f.ctx, time.Now().Add(25*time.Hour)))
	f.wantEqual([]int{len(f.blobFiles(done, "*")), len(f.blobFiles("never-submitted", "*")), uploads()}, []int{1, 0, 0})
	f.restart()
	west.workToEnd(running)
	f.wantSimulatorsModel(running, westAlone, largeModel)
	f.wantSimulatorsModel(done, westAlone)
}

func TestALongJobsBlobsStayBounded(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone, largeModel, "stop.rounds=30", "local.steps=1")
	west.join(id)
	for round := 3; round <= 30; round += 9 {
		west.workUntilTraining(id, round)
		f.waitFor("the sweep", func() bool { return len(f.blobFiles(id, "*")) <= 12 })
	}
}

func TestRetentionLeavesAnOldJobOnlyItsLedger(t *testing.T) {
	f := newFederation(t, func(o *coordinator.Options) { o.Retain = 48 * time.Hour })
	west := f.scripted("west")
	old, failed := west.finished(f.admin), f.submit(f.admin, westAlone)
	west.join(failed)
	for task := west.workUntilTraining(failed, 2); task != nil; task = west.next(failed) {
		west.fail(task, "its disk is full")
	}
	study, payload := f.customJob(f.admin, west.Client), []byte("unread")
	must(f.admin.Send(f.ctx, messageOf(f.admin, study, "1", payload), bytes.NewReader(payload)))
	f.ok(f.cancel(study.Name))
	stats := f.submitStats(westAlone)
	west.join(stats)
	west.workToEnd(stats)
	running := f.submit(f.admin, westAlone)
	f.moveClock(30 * time.Hour)
	recent := west.finished(f.admin)
	f.moveClock(30 * time.Hour)
	f.restart()

	f.waitFor("the old jobs' blobs to go", func() bool {
		return len(f.blobFiles(old, "*"))+len(f.blobFiles(failed, "*"))+len(f.blobFiles(study.Name, "*")) == 0
	})
	f.waitFor("the statistics to go", func() bool {
		return remote.HasCode(failure(f.admin.Jobs.GetResult(f.ctx, &wire.GetResultRequest{JobId: stats})), connect.CodeNotFound)
	})
	f.wantEnd(failed, wire.Cancelled, "not resumed", "its disk is full")
	f.wantRefusal(failure(f.admin.Jobs.GetModel(f.ctx, &wire.GetModelRequest{JobId: old})), connect.CodeNotFound, "was deleted")
	f.wantEntries(only(f.entries(f.admin, old), ledger.Final, ledger.Deletion), "3 final (coordinator)", "3 deletion (coordinator)")
	f.wantEqual(len(must(f.admin.Jobs.WatchJob(f.ctx, &wire.WatchJobRequest{JobId: old})).Events), 0)
	f.wantSimulatorsModel(recent, westAlone)
	f.wantEqual(f.job(running).State, wire.Waiting)
}

func TestQuotasAreEachOwners(t *testing.T) {
	f := newFederation(t, func(o *coordinator.Options) { o.Quota = coordinator.Quota{Jobs: 2, Bytes: 100} })
	olga, west := f.account("olga", identity.User), f.scripted("west")
	study, payload := f.customJob(olga, west.Client), bytes.Repeat([]byte("x"), 60)
	send := func(call string) (int64, error) {
		return olga.Send(f.ctx, messageOf(olga, study, call, payload), bytes.NewReader(payload))
	}
	first := must(send("1"))
	f.wantRefusal(failure(send("2")), connect.CodeResourceExhausted, "would hold 120 bytes, and may hold 100")
	f.ok(failure(west.Custom.Acknowledge(f.ctx, &wire.AcknowledgeRequest{JobId: study.Name, Ids: []int64{first}})))
	must(send("2"))

	submit := func() error { return failure(olga.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Text: jobText})) }
	done := west.finished(olga)
	f.wantRefusal(submit(), connect.CodeResourceExhausted, "consort model delete")
	f.submit(f.admin)
	f.ok(failure(olga.Jobs.DeleteModel(f.ctx, &wire.DeleteModelRequest{JobId: done})))
	f.ok(submit())
	f.wantRefusal(submit(), connect.CodeResourceExhausted, "limited to 2")
}

func TestOverloadIsRefusedAtOnceAndPasses(t *testing.T) {
	const calls = 1200
	f := newFederation(t, behindProxy)
	client, id := f.stockClient(), f.submit(f.admin)
	var tokens []string
	for i := range 3 {
		tokens = append(tokens, must(f.account(fmt.Sprint("admin-", i), identity.Admin).Token(f.ctx)))
	}
	blocker := must(f.database().Conn(f.ctx))
	must(blocker.ExecContext(f.ctx, "BEGIN IMMEDIATE"))
	outcomes := make(chan string, calls)
	for i := range calls {
		request := f.call(wire.LedgerServiceAddCreditsProcedure, &wire.AddCreditsRequest{JobId: id})
		go func() {
			got, header := outcome(client, request, tokens[i%len(tokens)])
			outcomes <- got + header.Get("Retry-After")
		}()
	}
	f.waitFor("a refusal", func() bool {
		got, header := outcome(client, f.call(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{}), tokens[0])
		return got == "unavailable" && header.Get("Retry-After") == "2"
	})
	if got, _ := outcome(client, f.request(http.MethodGet, "/healthz", nil), ""); got != "ok" {
		t.Errorf("a busy coordinator's health: %s", got)
	}
	f.ok(failure(blocker.ExecContext(f.ctx, "ROLLBACK")))
	f.ok(blocker.Close())
	served := 0
	for range calls {
		if <-outcomes == "ok" {
			served++
		}
	}
	if f.ok(f.cancel(id)); served < 990 {
		t.Errorf("only %d of the calls that had been let in were served", served)
	}
}

func TestManySitesCanJoinFromOneAddress(t *testing.T) {
	f := newFederation(t, behindProxy)
	client, west := f.stockClient(), f.account("west", identity.Site)
	challenge := must(west.Accounts.Challenge(f.ctx, &wire.ChallengeRequest{})).Challenge
	request := &wire.SignInRequest{Name: "west", Challenge: challenge, Signature: west.Sign(wire.SignInText("west", challenge))}
	for i := range 1000 {
		if got, _ := outcome(client, f.call(wire.AccountServiceSignInProcedure, request), ""); got != "ok" {
			t.Fatalf("sign-in %d: %s", i, got)
		}
	}
}

func TestADrainingCoordinatorIsNotReadyButServes(t *testing.T) {
	f := newFederation(t, func(o *coordinator.Options) { o.Drain = 3 * time.Second })
	client := f.stockClient()
	get := func(path string) string {
		got, _ := outcome(client, f.request(http.MethodGet, path, nil), "")
		return got
	}
	f.wantEqual(get("/healthz"), "ok")
	go f.stop()
	f.waitFor("the drain", func() bool { return get("/healthz") == "unavailable" })
	f.wantEqual(get("/livez"), "ok")
	f.submit(f.admin)
}

func TestASiteIsNotBlamedForAnInputThatTheStorageWithholds(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone, largeModel)
	west.join(id)
	task := west.workUntilTraining(id, 2)
	folder := filepath.Dir(f.blobFiles(id, "*")[0])
	f.ok(errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600)))
	ctx, giveUp := context.WithCancel(f.ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() { _, _ = west.Fetch(ctx, id, task.Input, nil) }) // it goes on trying
	f.waitFor("the job to name the cause", func() bool { return strings.Contains(f.job(id).Reason, "storage has failed") })
	giveUp()
	fetching.Wait()
	f.ok(errors.Join(os.Remove(folder), os.Rename(folder+".away", folder)))
	west.workToEnd(id)
	f.wantSimulatorsModel(id, westAlone, largeModel)
}
