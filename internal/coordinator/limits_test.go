package coordinator_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/wire"
)

const exhausted = "resource_exhausted"

// behindProxy takes TLS away. The URL goes only into invitations, whose address these tests do not use.
func behindProxy(o *coordinator.Options) { o.BehindProxy, o.URL = true, "https://localhost" }

func TestStrangersAreLimitedByAddress(t *testing.T) {
	for name, c := range map[string]struct {
		adjust func(*coordinator.Options)
		hops   func(call int) string // only a proxy's own hop, the last, is believed
	}{
		"direct":         {func(*coordinator.Options) {}, func(call int) string { return fmt.Sprintf("2001:db8::%x", call) }},
		"behind a proxy": {behindProxy, func(call int) string { return fmt.Sprintf("2001:db8::%x, 192.0.2.1", call) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t, c.adjust)
			client, token := f.stockClient(), must(f.admin.Token(f.ctx))
			list := func(hops, token string) (string, http.Header) {
				request := f.call(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{})
				request.Header.Set("X-Forwarded-For", hops)
				return outcome(client, request, token)
			}
			calls, got, header := 0, "unauthenticated", http.Header{}
			for ; got == "unauthenticated"; calls++ {
				got, header = list(c.hops(calls), "")
			}
			if got != exhausted || header.Get("Retry-After") == "" || calls < 490 {
				t.Fatalf("call %d: %s, with the headers %v", calls, got, header)
			}
			if got, _ := list(c.hops(0), token); got != "ok" {
				t.Errorf("an account at that address: %s", got)
			}
			if got, _ := list("192.0.2.2", ""); f.options.BehindProxy && got != "unauthenticated" {
				t.Errorf("a stranger at another address: %s", got)
			}
		})
	}
}

func TestAccountIsLimitedInCallsAtOnce(t *testing.T) {
	const most = 512
	f := newFederation(t, behindProxy)
	olga := f.account("olga", identity.User)
	client, token, id := f.stockClient(), must(olga.Token(f.ctx)), f.submit(olga)
	outcomes := make(chan string, most+1)
	for range most + 1 {
		request := f.call(wire.JobServiceWatchJobProcedure, &wire.WatchJobRequest{JobId: id, Wait: durationpb.New(wire.MaxWait)})
		go func() {
			got, _ := outcome(client, request, token)
			outcomes <- got
		}()
	}
	if got := <-outcomes; got != exhausted {
		t.Fatalf("the first call to end: %s", got)
	}
	f.ok(f.cancel(id)) // another account is not held up, and this ends the watches
	for range most {
		if got := <-outcomes; got != "ok" {
			t.Fatalf("a call within the limit: %s", got)
		}
	}
}

func TestLargeRequestIsRefused(t *testing.T) {
	f := newFederation(t)
	client, admin, west := f.stockClient(), must(f.admin.Token(f.ctx)), must(f.scripted("west").Token(f.ctx))
	for _, isAnnounced := range []bool{true, false} {
		for request, token := range map[*http.Request]string{
			f.call(wire.AccountServiceEnrolProcedure, &wire.EnrolRequest{Secret: strings.Repeat("x", 4<<10)}):   "",
			f.call(wire.JobServiceGetJobProcedure, &wire.GetJobRequest{JobId: strings.Repeat("x", 4<<10)}):      admin,
			f.call(wire.SiteServiceReplyProcedure, &wire.ReplyRequest{Failure: strings.Repeat("x", 1<<20)}):     west,
			f.call(wire.JobServiceSubmitJobProcedure, &wire.SubmitJobRequest{Text: strings.Repeat("x", 8<<20)}): admin,
		} {
			request.Header.Set("Expect", "100-continue") // else the refusal races with the rest of the body
			if !isAnnounced {
				request.ContentLength = -1
			}
			if got, _ := outcome(client, request, token); got != exhausted {
				t.Errorf("%s, with a length of %d: %s", request.URL.Path, request.ContentLength, got)
			}
		}
	}
}

func TestUploadIsHeldToItsLimitAndItsHash(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	task, client := west.next(id), f.stockClient()
	for _, c := range []struct {
		token, slot string
		limit       int64
	}{{must(west.Token(f.ctx)), task.Ticket, task.MaxReplySize}, {must(f.admin.Token(f.ctx)), wire.ModelSlot, model.MaxFileBytes}} {
		for length, want := range map[int64]string{c.limit + 1: exhausted, 3: "invalid_argument", -1: "invalid_argument"} {
			request := f.upload(c.slot, []byte("four"))
			request.Header.Set(wire.UploadLength, strconv.FormatInt(length, 10))
			if got, _ := outcome(client, request, c.token); got != want {
				t.Errorf("4 of %d bytes to the slot %s: %s, want %s", length, c.slot, got, want)
			}
		}
	}
	f.wantRefusal(west.Upload(f.ctx, task.Ticket, naming([]byte("four")), reading([]byte("five"))), connect.CodeDataLoss)

	for i := range 12 {
		content := []byte{byte(i)}
		f.ok(west.Upload(f.ctx, task.Ticket, naming(content), reading(content)))
		f.ok(f.admin.Upload(f.ctx, wire.ModelSlot, naming(content), reading(content)))
	}
	outputs, models := f.blobFiles(id, "*."+task.Ticket+"*"), must(filepath.Glob(filepath.Join(f.options.Dir, "blobs", "user-*", "*")))
	if len(outputs) != 1 || len(models) != 8 {
		t.Errorf("the coordinator holds %d outputs of one task, and %d models of one user", len(outputs), len(models))
	}
}

func TestWhatASiteSaysIsLimited(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	task, long := west.next(id), strings.Repeat("x", wire.MaxReasonBytes+1)
	for _, err := range []error{
		failure(west.Sites.Announce(f.ctx, &wire.AnnounceRequest{Protocol: wire.Protocol, Data: strings.Fields(strings.Repeat("set ", 1001))})),
		failure(west.Sites.Poll(f.ctx, &wire.PollRequest{Tickets: make([]string, 10_001)})),
		failure(west.Sites.SetMembership(f.ctx, &wire.SetMembershipRequest{JobId: id, State: wire.Left, Reason: long})),
		west.send(west.signed(task, &wire.ReplyRequest{Ticket: task.Ticket, Failure: long})),
	} {
		f.wantRefusal(err, connect.CodeInvalidArgument, "at most")
	}
}

func TestOwnerIsLimitedInJobsUnderWay(t *testing.T) {
	f := newFederation(t)
	var last string
	for range 200 {
		last = f.submit(f.admin)
	}
	f.wantRefusal(failure(f.admin.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Text: jobText})), connect.CodeResourceExhausted, "limited to 200")
	f.submit(f.account("olga", identity.User))
	f.ok(f.cancel(last))
	f.submit(f.admin)
}
