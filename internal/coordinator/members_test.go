package coordinator_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/wire"
)

func (f *federation) member(id, site string) *wire.Member {
	f.Helper()
	for _, member := range f.job(id).Members {
		if member.Site == site {
			return member
		}
	}
	return &wire.Member{}
}

func (f *federation) summary(id string) *run.Summary {
	f.Helper()
	f.wantEnd(id, wire.Done)
	summary := &run.Summary{}
	f.ok(json.Unmarshal([]byte(must(f.admin.Jobs.GetResult(f.ctx, &wire.GetResultRequest{JobId: id})).SummaryJson), summary))
	return summary
}

func TestWaitingJobSaysForWhomAndWhy(t *testing.T) {
	f := newFederation(t)
	f.wantWords(f.job(f.submit(f.admin)).Reason, `waiting for sites that offer the data set "clinics"`)

	f.invite("invited", identity.Site)
	f.account("enrolled", identity.Site)
	f.scripted("revoked")
	f.revoke("revoked")
	f.scripted("offline")
	f.stop()
	f.start()
	west, east := f.scripted("west"), f.scripted("east")
	id := f.submit(f.admin, "members.sites=[east, enrolled, invited, misspelt, offline, revoked, west]")
	west.join(id)
	f.wantWords(f.job(id).Reason, "waiting for east, enrolled, invited, misspelt, offline, revoked")
	for site, why := range map[string]string{
		"misspelt": "no site of this name has been invited",
		"invited":  "has not used its invitation",
		"enrolled": "has not connected yet",
		"offline":  "is offline, and was last heard at",
		"revoked":  "was revoked",
	} {
		f.wantWords(f.member(id, site).Reason, why)
	}
	f.waitFor("east's own reason", func() bool {
		east.say(id, wire.Pending, "its operator has not approved yet")
		return f.member(id, "east").Reason == "its operator has not approved yet"
	})
	if f.member(id, "west").Awaited || !f.member(id, "east").Awaited {
		t.Errorf("the members are %v", f.job(id).Members)
	}
}

func TestRunningJobSaysWhoIsAtWork(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	f.waitFor("west to be awaited", func() bool {
		west.next(id)
		member := f.member(id, "west")
		return member.Awaited && strings.Contains(member.Reason, "working on a task")
	})
}

func TestJobStartsWithItsMinimum(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	id := f.submit(f.admin, allThree, "members.minimum=2")
	f.waitFor("east to join", func() bool { return f.member(id, "east").State == wire.Joined })
	if j := f.job(id); j.State != wire.Waiting {
		t.Errorf("with one site the job is %s", j.State)
	}
	f.agent("west")
	f.wantSimulatorsModel(id, eastAndWest)
	f.wantWords(f.events(id, wire.WarningEvent), "starts without site south")
}

func TestSiteThatSaysNo(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	west := f.scripted("west")
	for _, c := range []struct {
		set   []string
		state string
		fails bool
	}{
		{[]string{eastAndWest}, wire.Declined, true},
		{[]string{eastAndWest, "members.minimum=2"}, wire.Declined, true},
		{[]string{eastAndWest, "members.minimum=1"}, wire.Unable, false},
		{nil, wire.Declined, false},
		{nil, wire.Unable, true},
	} {
		id := f.submit(f.admin, c.set...)
		west.say(id, c.state, "no such column")
		if !c.fails {
			f.wantSimulatorsModel(id, "members.sites=[east]")
		} else if j := f.wantEnd(id, wire.Failed, "site west: no such column"); j.InputFault != (c.state == wire.Unable) {
			t.Errorf("%v: input_fault is %v", c, j.InputFault)
		}
	}
}

func TestJoinTimeoutNamesWhoIsMissing(t *testing.T) {
	f := newFederation(t)
	f.wantEnd(f.submit(f.admin, "members.join_timeout=50ms"), wire.Failed, `no site offered the data set "clinics"`)
	f.invite("west", identity.Site)
	f.wantEnd(f.submit(f.admin, westAlone, "members.join_timeout=50ms"), wire.Failed, "members.join_timeout", "site west: it has not used its invitation")
}

func TestJoinTimeoutHoldsAfterTheClockIsSetBack(t *testing.T) {
	f := newFederation(t)
	f.moveClock(365 * 24 * time.Hour)
	id := f.submit(f.admin, westAlone, "members.join_timeout=2s")
	f.stop()
	f.moveClock(-365 * 24 * time.Hour)
	f.start()
	f.wantEnd(id, wire.Failed, "members.join_timeout", "site west")
}

func TestJobThatCouldNotStartAsksAgainWhenResumed(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.say(id, wire.Declined, "not this week")
	f.wantEnd(id, wire.Failed, "not this week")
	f.ok(f.resume(id))
	west.join(id)
	west.workToEnd(id)
	f.wantSimulatorsModel(id, westAlone)
}

func TestLateJoinerTakesPartFromTheNextRound(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, "members.minimum=1")
	west.join(id)
	west.workUntilTraining(id, 1)
	f.agent("east")
	f.waitFor("east to join", func() bool { return f.member(id, "east").State == wire.Joined })
	west.workToEnd(id)
	if east := f.summary(id).Sites["east"]; east == nil || east.Joined != 2 || east.Rows != 300 {
		t.Errorf("the summary has east as %+v", east)
	}
	if wire.Hash(f.model(id)) == wire.Hash(f.simulate(westAlone)) {
		t.Error("east has not changed the model")
	}
}

func TestLeaver(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(west *scripted, id string)
		why   string
	}{
		"leaves":     {func(west *scripted, id string) { west.say(id, wire.Left, "consent withdrawn") }, "consent withdrawn"},
		"is revoked": {func(west *scripted, _ string) { west.f.revoke("west") }, "its account was revoked"},
	} {
		leaveInRound2 := func(f *federation, set ...string) string {
			f.agent("east")
			west, id := f.scripted("west"), f.submit(f.admin, set...)
			west.join(id)
			f.waitFor("east to join", func() bool { return f.member(id, "east").State == wire.Joined })
			west.workUntilTraining(id, 2)
			c.leave(west, id)
			return id
		}
		t.Run(name+" and the job needs it", func(t *testing.T) {
			f := newFederation(t)
			f.wantEnd(leaveInRound2(f, eastAndWest), wire.Failed, "needs 2 sites", "site west: "+c.why)
		})
		t.Run(name+" and the minimum remains", func(t *testing.T) {
			f := newFederation(t)
			if summary := f.summary(leaveInRound2(f, eastAndWest, "members.minimum=1")); summary.Rounds != 3 || summary.Sites["west"].Left != 2 {
				t.Errorf("after %d rounds the summary has west as %+v", summary.Rounds, summary.Sites["west"])
			}
		})
	}
}

func TestOtherProtocolIsRefusedAndTheJobSaysSo(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	for protocol, advice := range map[int32]string{wire.Protocol - 1: "upgrade Consort at the site", wire.Protocol + 1: "upgrade Consort at the coordinator"} {
		f.wantRefusal(west.announce(protocol), connect.CodeFailedPrecondition, advice)
		f.wantRefusal(failure(west.Sites.Poll(f.ctx, &wire.PollRequest{})), connect.CodeFailedPrecondition, advice)
		f.wantRefusal(failure(west.Sites.SetMembership(f.ctx, &wire.SetMembershipRequest{JobId: id, State: wire.Joined})), connect.CodeFailedPrecondition, advice)
		f.waitFor("the job to say: "+advice, func() bool { return strings.Contains(f.member(id, "west").Reason, advice) })
	}
	f.ok(west.announce(wire.Protocol))
	west.join(id)
	west.workToEnd(id)
	f.wantSimulatorsModel(id, westAlone)
}

func TestSecondAgentWithOneKeyDisplacesTheFirst(t *testing.T) {
	f := newFederation(t)
	west := f.scripted("west")
	ended := west.openPoll()
	f.ok(failure(west.Sites.Announce(f.ctx, &wire.AnnounceRequest{Protocol: wire.Protocol, Instance: "second"})))
	f.wantRefusal(<-ended, connect.CodeAborted, "another agent")
}
