package coordinator_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/wire"
)

func (f *federation) resume(id string) error {
	return failure(f.admin.Jobs.ResumeJob(f.ctx, &wire.ResumeJobRequest{JobId: id}))
}

func (f *federation) cancel(id string) error {
	return failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: id}))
}

// events returns a job's events of one kind, a line each.
func (f *federation) events(id, kind string) string {
	var lines strings.Builder
	for _, event := range must(f.admin.Jobs.WatchJob(f.ctx, &wire.WatchJobRequest{JobId: id})).Events {
		if event.Kind == kind {
			lines.WriteString(event.Json + "\n")
		}
	}
	return lines.String()
}

func TestJobsAtOnceEachEndInTheSimulatorsModel(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	f.agent("west")
	jobs := map[string][]string{}
	for _, set := range [][]string{
		{eastAndWest},
		{eastAndWest, largeModel},
		{eastAndWest, "model=linear", "stop.rounds=20"},
		{eastAndWest, "model={type: boost, trees: 3, depth: 2}", "stop={}"},
	} {
		jobs[f.submit(f.admin, set...)] = set
	}
	for id, set := range jobs {
		f.wantSimulatorsModel(id, set...)
		f.waitFor("only the model to be left", func() bool { return len(f.blobFiles(id, "*")) == 1 })
	}
}

func TestSubmittingAgainMakesNoSecondJob(t *testing.T) {
	f := newFederation(t)
	request := &wire.SubmitJobRequest{Id: "study", Text: jobText}
	f.ok(failure(f.admin.Jobs.SubmitJob(f.ctx, request)))
	f.ok(failure(f.admin.Jobs.SubmitJob(f.ctx, request)))
	f.wantRefusal(failure(f.account("uma", identity.User).Jobs.SubmitJob(f.ctx, request)), connect.CodeAlreadyExists)
	f.wantRefusal(failure(f.admin.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Id: "study", Text: jobText, Set: []string{"seed=2"}})), connect.CodeAlreadyExists)
	f.wantRefusal(failure(f.admin.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Id: "Study", Text: jobText})), connect.CodeAlreadyExists)
	f.wantRefusal(failure(f.admin.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Id: "../study", Text: jobText})), connect.CodeInvalidArgument, "id")
	if jobs := must(f.admin.Jobs.ListJobs(f.ctx, &wire.ListJobsRequest{})).Jobs; len(jobs) != 1 {
		t.Errorf("the jobs are %v", jobs)
	}
}

func TestCancelWithdrawsTasksAndFreesFiles(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	task := west.workUntilTraining(id, 2)
	f.ok(f.cancel(id))
	f.wantEnd(id, wire.Cancelled, "cancelled by admin")
	told := must(west.Sites.Poll(f.ctx, &wire.PollRequest{Jobs: []string{id}, Tickets: []string{task.Ticket}}))
	if !slices.Equal(told.Withdrawn, []string{task.Ticket}) || len(told.Endings) != 1 || told.Endings[0].State != wire.Cancelled {
		t.Errorf("the site is told %v", told)
	}
	if left := f.blobFiles(id, "*"); left != nil {
		t.Errorf("left over: %q", left)
	}
	f.wantRefusal(west.answer(task, []byte("late")), connect.CodeNotFound)
	f.wantRefusal(f.resume(id), connect.CodeFailedPrecondition, "cancelled")
	f.wantRefusal(f.cancel(west.finished(f.admin)), connect.CodeFailedPrecondition, "done already")
}

func TestResumeAtTheMomentOfFailureLeavesNoJobUndriven(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	west.workUntilTraining(id, 1)
	var stops []func()
	for range 3 {
		stops = append(stops, f.background("resuming", func(ctx context.Context) error {
			for ctx.Err() == nil {
				if err := f.resume(id); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	for failures := 0; failures < 20; {
		if task := west.next(id); task != nil {
			if west.send(west.signed(task, &wire.ReplyRequest{Ticket: task.Ticket, Failure: "not yet"})) == nil {
				failures++
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
	f.waitFor("the job to be done", func() bool {
		f.ok(f.resume(id))
		west.workToEnd(id)
		return f.job(id).State == wire.Done
	})
	f.wantSimulatorsModel(id, westAlone)
}

// saved returns the setting by which the simulator starts from a model.
func (f *federation) saved(model []byte) string {
	path := filepath.Join(f.TempDir(), "model.safetensors")
	f.ok(os.WriteFile(path, model, 0o600))
	return "model.from=" + path
}

func TestJobStartsFromAnEarlierJobsModel(t *testing.T) {
	f := newFederation(t)
	f.agent("west")
	olga := f.account("olga", identity.User)
	first := f.submit(olga, westAlone)
	model := f.model(first)
	from := &wire.SubmitJobRequest{Text: jobText, Set: []string{"model.from=" + first}}
	f.wantRefusal(failure(f.account("uma", identity.User).Jobs.SubmitJob(f.ctx, from)), connect.CodeInvalidArgument, "model.from", "no job")

	// The job has its own copy, so deleting the first model while it waits does it no harm.
	second := f.submit(olga, eastAndWest, "model.from="+first)
	f.ok(failure(olga.Jobs.DeleteModel(f.ctx, &wire.DeleteModelRequest{JobId: first})))
	f.agent("east")
	f.wantSimulatorsModel(second, eastAndWest, f.saved(model))
	f.wantRefusal(failure(olga.Jobs.SubmitJob(f.ctx, from)), connect.CodeInvalidArgument, "model.from", "deleted")
}

func TestDeletedModelIsGone(t *testing.T) {
	f := newFederation(t)
	id := f.scripted("west").finished(f.admin)
	file := naming(f.model(id))
	f.ok(failure(f.admin.Jobs.DeleteModel(f.ctx, &wire.DeleteModelRequest{JobId: id})))
	f.wantRefusal(failure(f.admin.Fetch(f.ctx, id, file, nil)), connect.CodeNotFound)
	f.wantRefusal(failure(f.admin.Jobs.GetModel(f.ctx, &wire.GetModelRequest{JobId: id})), connect.CodeNotFound, "deleted")
	f.wantRefusal(failure(f.admin.Jobs.GetResult(f.ctx, &wire.GetResultRequest{JobId: id})), connect.CodeNotFound, "deleted")
	if left := f.blobFiles(id, "*"); left != nil {
		t.Errorf("left over: %q", left)
	}
}

func TestUploadedModelThatWasDamagedCanBeUploadedAgain(t *testing.T) {
	f := newFederation(t)
	f.agent("west")
	model := f.simulate(westAlone)
	request := &wire.SubmitJobRequest{Id: "warm", Text: jobText, Set: []string{westAlone, "model.from=model.safetensors"}, From: naming(model)}
	upload := func() { f.ok(f.admin.Upload(f.ctx, wire.ModelSlot, request.From, reading(model))) }
	upload()
	f.ok(flipLastByte(must(filepath.Glob(filepath.Join(f.options.Dir, "blobs", "user-*", "*")))[0]))
	f.wantRefusal(failure(f.admin.Jobs.SubmitJob(f.ctx, request)), connect.CodeFailedPrecondition, "upload it again")
	upload()
	f.ok(failure(f.admin.Jobs.SubmitJob(f.ctx, request)))
	f.wantSimulatorsModel("warm", westAlone, f.saved(model))
}
