package coordinator_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

const day = 24 * time.Hour

func TestInvitationWorksOnce(t *testing.T) {
	f := newFederation(t)
	replaced, invitation := f.invite("west", identity.Site), f.invite("west", identity.Site)
	f.wantRefusal(failure(f.enrol(replaced)), connect.CodeInvalidArgument, "replaced or revoked")
	west, err := f.enrol(invitation)
	f.ok(err)
	f.wantRefusal(failure(f.enrol(invitation)), connect.CodeInvalidArgument, "works only once")
	f.ok(failure(west.Accounts.Enrol(f.ctx, &wire.EnrolRequest{Secret: invitation.Secret, PublicKey: west.Profile().PublicKey()})))
	f.ok(failure(west.Token(f.ctx)))
}

func TestInvitationExpires(t *testing.T) {
	f := newFederation(t)
	early, late := f.invite("east", identity.Site), f.invite("west", identity.Site)
	f.moveClock(coordinator.DefaultInvitationLifetime - time.Hour)
	f.ok(failure(f.enrol(early)))
	f.moveClock(time.Hour)
	f.wantRefusal(failure(f.enrol(late)), connect.CodeInvalidArgument, "expired")
	if west := must(f.admin.Accounts.ListAccounts(f.ctx, &wire.ListAccountsRequest{})).Accounts[2]; west.Name != "west" || west.State != "expired" {
		t.Errorf("it is listed as %v", west)
	}
}

func TestBadInvitationIsNotMade(t *testing.T) {
	f := newFederation(t)
	for request, words := range map[*wire.InviteRequest]string{
		{Name: "../west"}:                                  "cannot name an account",
		{Name: "west", Role: "admn"}:                       `did you mean "admin"`,
		{Name: "west", Lifetime: durationpb.New(0)}:        "above 0",
		{Name: "west", Lifetime: durationpb.New(91 * day)}: "at most 90 days",
	} {
		f.wantRefusal(failure(f.admin.Accounts.Invite(f.ctx, request)), connect.CodeInvalidArgument, words)
	}
	f.wantRefusal(failure(f.admin.Accounts.Invite(f.ctx, &wire.InviteRequest{Name: "Admin"})), connect.CodeAlreadyExists)
}

func TestRevocationEndsAnOpenPoll(t *testing.T) {
	f := newFederation(t)
	ended := f.scripted("west").openPoll()
	f.revoke("west")
	// A poll that had run its time would have ended without an error.
	f.wantRefusal(<-ended, connect.CodePermissionDenied, "was revoked")
}

func TestRevokedUsersJobsAndInvitationsEnd(t *testing.T) {
	f := newFederation(t)
	rex := f.account("rex", identity.Admin)
	invited := must(rex.Accounts.Invite(f.ctx, &wire.InviteRequest{Name: "friend"}))
	west, id := f.scripted("west"), f.submit(rex, westAlone)
	west.join(id)
	west.workUntilTraining(id, 1)
	f.wantRefusal(failure(rex.Accounts.Revoke(f.ctx, &wire.RevokeRequest{Name: "rex"})), connect.CodeInvalidArgument, "their own")
	f.revoke("rex")
	f.wantEnd(id, wire.Cancelled, "owner's account was revoked")
	if task := west.next(id); task != nil {
		t.Errorf("the site still has the task %s", task.Id)
	}
	f.wantRefusal(failure(f.enrol(must(identity.ParseInvitation(invited.Invitation)))), connect.CodeInvalidArgument, "revoked")
}

func TestReplacedKeyStaysUseless(t *testing.T) {
	f := newFederation(t)
	lost := f.account("olga", identity.User)
	request := &wire.GetJobRequest{JobId: f.submit(lost)}
	f.revoke("olga")
	f.ok(failure(f.account("olga", identity.User).Jobs.GetJob(f.ctx, request)))
	f.wantRefusal(failure(lost.Jobs.GetJob(f.ctx, request)), connect.CodePermissionDenied, "with this key")
}

func TestTokensAndChallengesExpire(t *testing.T) {
	f := newFederation(t)
	client, token := f.stockClient(), must(f.admin.Token(f.ctx))
	challenge := must(f.admin.Accounts.Challenge(f.ctx, &wire.ChallengeRequest{})).Challenge
	want := func(request *http.Request, want string) {
		t.Helper()
		if got, _ := outcome(client, request, token); got != want {
			t.Errorf("%s: %s, want %s", request.URL.Path, got, want)
		}
	}
	f.moveClock(time.Minute)
	want(f.call(wire.AccountServiceSignInProcedure, &wire.SignInRequest{Name: "admin", Challenge: challenge, Signature: f.admin.Sign(wire.SignInText("admin", challenge))}), "unavailable")
	want(f.call(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{}), "ok")
	f.moveClock(time.Hour)
	want(f.call(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{}), "unauthenticated")
}

func TestJobOutlastsAWrongClock(t *testing.T) {
	for name, wrong := range map[string]time.Duration{"behind": -20 * 365 * day, "ahead": 20 * 365 * day} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t)
			f.moveClock(wrong)
			f.agent("east")
			west, id := f.scripted("west"), f.submit(f.admin, eastAndWest, largeModel)
			if skew := west.ClockSkew(); (skew + wrong).Abs() > time.Hour {
				t.Errorf("the site takes itself to be %v ahead", skew)
			}
			west.join(id)
			west.workUntilTraining(id, 2)
			f.moveClock(-wrong) // while a task is out
			west.workToEnd(id)
			f.wantSimulatorsModel(id, eastAndWest, largeModel)
		})
	}
}

func TestSecretsStayOutOfLogsAndTheDatabase(t *testing.T) {
	f := newFederation(t)
	invitation := f.invite("olga", identity.User)
	token := must(must(f.enrol(invitation)).Token(f.ctx))
	f.wantRefusal(failure(f.enrol(invitation)), connect.CodeInvalidArgument)
	f.stop()
	written := f.log.String()
	for _, name := range []string{"consort.db", "storage.json", storage.AdminProfileFile} {
		path := filepath.Join(f.options.Dir, name)
		written += string(must(os.ReadFile(path)))
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
	for _, secret := range []string{invitation.Secret, invitation.Encode(), token} {
		if strings.Contains(written, secret) {
			t.Errorf("%s was written down", secret)
		}
	}
}
