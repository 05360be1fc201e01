package remote_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

func listJobs(ctx context.Context, client *remote.Client) error {
	return failure(client.Jobs.ListJobs(ctx, &wire.ListJobsRequest{}))
}

func page(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}
}

func tooFast(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = w.Write([]byte(`{"code": "resource_exhausted", "message": "too many calls"}`)) // the client shows any failure
}

func TestReceiveThatIsTriedAgainWaitsOnlyForTheRestOfItsTime(t *testing.T) {
	p, waits := newProxied(t), make(chan time.Duration, 2)
	p.meddle("Receive", func(count int, w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		request := &wire.ReceiveRequest{}
		_ = proto.Unmarshal(must(io.ReadAll(r.Body)), request) // else its wait is 0
		if waits <- request.Wait.AsDuration(); count == 1 {
			hangUp()
		}
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	})
	p.ok(failure(p.client(patience).Custom.Receive(p.ctx, &wire.ReceiveRequest{Wait: durationpb.New(time.Hour)})))
	if first, second := <-waits, <-waits; second <= 0 || second >= first {
		t.Errorf("it asks to wait for %v, and then for %v", first, second)
	}
}

func TestCallOutlastsTroubleOnTheWay(t *testing.T) {
	// A proxy's own 403 or 404 is not the coordinator's word.
	troubles := []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { hangUp() },
		page(http.StatusBadGateway), page(http.StatusForbidden), page(http.StatusNotFound), page(http.StatusOK), page(http.StatusTemporaryRedirect), tooFast,
	}
	p := newProxied(t)
	for route, call := range map[string]func(*remote.Client) error{
		"SignIn":   func(c *remote.Client) error { return listJobs(p.ctx, c) },
		"ListJobs": func(c *remote.Client) error { return listJobs(p.ctx, c) },
		"/uploads": func(c *remote.Client) error { return upload(p.ctx, c, []byte("model")) },
	} {
		tries := p.meddle(route, func(count int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
			if count <= len(troubles) {
				pass = troubles[count-1]
			}
			pass(w, r)
		})
		if err := call(p.client(patience)); err != nil || int(tries.Load()) <= len(troubles) {
			t.Errorf("%s, after %d tries: %v", route, tries.Load(), err)
		}
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	p := newProxied(t)
	calls := make(chan time.Time, 2)
	p.meddle("ListJobs", func(count int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		if calls <- time.Now(); count == 1 {
			pass = tooFast
		}
		pass(w, r)
	})
	if err := listJobs(p.ctx, p.client(patience)); err != nil {
		t.Fatal(err)
	}
	if first, second := <-calls, <-calls; second.Sub(first) < time.Second {
		t.Errorf("it has called again after %v", second.Sub(first))
	}
}

func TestRefusalIsNotTriedAgain(t *testing.T) {
	p := newProxied(t)
	tries := p.meddle("GetJob", onlyCount)
	_, err := p.client(patience).Jobs.GetJob(p.ctx, &wire.GetJobRequest{JobId: "none"})
	if !remote.HasCode(err, connect.CodeNotFound) || !errors.Is(err, fault.ErrInput) || tries.Load() != 1 {
		t.Errorf("after %d tries: %v", tries.Load(), err)
	}
}

func TestPatienceEndsWithTheCause(t *testing.T) {
	p := newProxied(t)
	for words, trouble := range map[string]http.HandlerFunc{
		"cannot reach the coordinator at " + p.profile.URL:                 func(http.ResponseWriter, *http.Request) { hangUp() },
		"something other than the coordinator answers at " + p.profile.URL: page(http.StatusNotFound),
	} {
		p.meddle("/", func(_ int, w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) { trouble(w, r) })
		err := listJobs(p.ctx, p.client(50*time.Millisecond))
		if wantError(t, err, words); errors.Is(err, fault.ErrInput) {
			t.Errorf("the caller is blamed: %v", err)
		}
	}
}

func TestWaitingForEverEndsWithTheContext(t *testing.T) {
	p := newProxied(t)
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	p.meddle("/", func(count int, _ http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		if count == 3 {
			cancel()
		}
		hangUp()
	})
	if err := listJobs(ctx, p.client(remote.Forever)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	p := newProxied(t)
	p.meddle("/", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		switch r.URL.Path {
		case "/elsewhere":
			t.Error("the token has gone elsewhere")
		case wire.JobServiceListJobsProcedure:
			page(http.StatusSeeOther)(w, r)
		default:
			pass(w, r)
		}
	})
	wantError(t, listJobs(p.ctx, p.client(0)), "something other than the coordinator")
}

func TestCallsAtOnceShareOneSignInPerToken(t *testing.T) {
	p := newProxied(t)
	client, signIns := p.client(0), p.meddle("SignIn", onlyCount)
	for want := range int64(2) {
		var calls errgroup.Group
		for range 8 {
			calls.Go(func() error { return listJobs(p.ctx, client) })
		}
		if p.ok(calls.Wait()); signIns.Load() != want+1 {
			t.Errorf("it has signed in %d times for %d tokens", signIns.Load(), want+1)
		}
		p.ahead.Add(int64(2 * time.Hour))
	}
}

// A cause that held the local port would differ at every try, and be logged at every try.
func TestCauseLeavesOutTheRoute(t *testing.T) {
	p := newProxied(t)
	p.meddle("/", func(_ int, w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // so that closing resets it
		_ = conn.Close()
	})
	err := listJobs(p.ctx, p.client(0))
	if wantError(t, err, "cannot reach"); strings.Count(err.Error(), "127.0.0.1") != 1 || strings.Contains(err.Error(), "unavailable") {
		t.Errorf("the cause is not bare: %v", err)
	}
}

func TestLostResponseDoesNotWasteAnInvitation(t *testing.T) {
	p := newProxied(t)
	invitation := must(identity.ParseInvitation(must(p.client(0).Accounts.Invite(p.ctx, &wire.InviteRequest{Name: "olga", Role: identity.User})).Invitation))
	p.meddle("Enrol", func(count int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		if count == 1 {
			pass(httptest.NewRecorder(), r)
			hangUp()
		}
		pass(w, r)
	})
	path := filepath.Join(t.TempDir(), "new", "profile")
	wantError(t, failure(remote.Enrol(p.ctx, invitation, path, "", remote.Options{Log: quiet})), "cannot reach")
	if _, err := identity.LoadProfile(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a profile before it is known to work: %v", err)
	}
	p.ok(failure(remote.Enrol(p.ctx, invitation, path, "", remote.Options{Log: quiet})))
	p.profile = must(identity.LoadProfile(path))
	p.ok(listJobs(p.ctx, p.client(0)))
}
