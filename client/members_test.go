package client_test

import (
	"testing"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/wire"
)

func TestStarSendsToThePresentMembers(t *testing.T) {
	c := newJob(t, client.Star, "west-site", "ann")
	c.send("olga", saying("a"))
	c.ok(c.as("late").Join(c.ctx))
	c.ok(c.as("ann").Leave(c.ctx))
	c.send("olga", saying("b"))
	c.send("west-site", client.Message{Round: 1})
	c.send("late", saying("c"))
	c.wantMail("west-site", "round_started olga 1 a", "round_started olga 2 b")
	c.wantMail("late", "round_started olga 2 b")
	c.wantMail("ann")
	c.wantMail("olga", "member_joined late 1", "member_left ann 1", "member_updated west-site 1", "member_updated late 2 c")
	c.want(must(c.as("olga").Members(c.ctx)), []string{"west-site", "late"})
	c.wantStored(0)
}

func TestRingRunsInTheOrderOfJoining(t *testing.T) {
	c := newJob(t, client.Ring, "zoe", "west-site", "ann")
	c.want(must(c.as("olga").Members(c.ctx)), []string{"zoe", "west-site", "ann"})
	c.send("olga", saying("0"))
	c.wantMail("zoe", "round_started olga 1 0")
	c.send("zoe", saying("1"))
	c.wantMail("west-site", "member_updated zoe 1 1")
	c.send("west-site", saying("2"))
	c.wantMail("ann", "member_updated west-site 1 2")
	c.wantMail("olga")
	c.send("ann", saying("3"))
	c.wantMail("olga", "member_updated ann 1 3")
	c.want([]int{len(c.lineage("ann")), len(c.lineage("olga"))}, []int{1, 4})
	c.ok(c.as("olga").Stop(c.ctx, saying("sum")))
	for _, name := range []string{"zoe", "west-site", "ann"} {
		c.wantMail(name, "job_stopped olga 1 sum")
	}
}

func TestRingClosesAroundThoseWhoComeAndGo(t *testing.T) {
	c := newJob(t, client.Ring, "a", "b", "c", "d")
	c.send("olga", saying("0"))
	c.ok(c.as("b").Leave(c.ctx))
	c.send("a", saying("1"))
	c.want(c.next("c").Sender, "a")

	c.ok(c.as("olga").Expel(c.ctx, "c")) // with the ring's message in its mailbox
	c.wantMail("d")
	c.send("olga", sayingTo("d", "again"))
	c.ok(c.as("b").Join(c.ctx))
	c.wantMail("d", "round_started olga 2 again")
	c.send("d", saying("2"))
	c.wantMail("b", "member_updated d 2 2")
	c.ok(c.as("a").Leave(c.ctx))
	c.send("b", saying("3"))
	c.wantMail("olga", "member_left b 1", "member_left c 1", "member_joined b 2", "member_left a 2", "member_updated b 2 3")
	c.want(must(c.as("olga").Members(c.ctx)), []string{"d", "b"})
	c.wantStored(0)
	c.send("olga", saying("next"))
	c.wantMail("d", "round_started olga 3 next")
}

func TestExpelledMemberIsToldAndStaysOut(t *testing.T) {
	c := newJob(t, client.Star, "ann", "bob")
	c.send("olga", saying("a"))
	c.send("ann", client.Message{})
	held := c.next("ann")
	c.ok(c.as("olga").Expel(c.ctx, "ann"))
	c.ok(c.as("bob").Leave(c.ctx))
	c.wantError(failure(held.Bytes(c.ctx)), client.ErrNotFound)
	c.want(c.wantMail("ann", "member_left ann 1")[0].Expelled, true)
	mail := c.wantMail("olga", "member_updated ann 1", "member_left ann 1", "member_left bob 1")
	c.want([]bool{mail[1].Expelled, mail[2].Expelled}, []bool{true, false})
	ann := c.as("ann")
	for _, err := range []error{ann.Join(c.ctx), ann.Leave(c.ctx), failure(ann.Send(c.ctx, saying("b"))), failure(ann.Receive(c.ctx, client.Forever))} {
		c.wantError(err, client.ErrExpelled, client.ErrNotMember)
	}
	c.want(len(c.lineage("ann")), 1)
}

func TestMemberCannotLeaveToEscapeExpulsion(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	c.ok(c.as("ann").Leave(c.ctx))
	c.ok(c.as("olga").Expel(c.ctx, "ann"))
	c.wantError(c.as("ann").Join(c.ctx), client.ErrExpelled, client.ErrNotMember)
	c.want(c.wantMail("ann", "member_left ann 0")[0].Expelled, true)
	c.want(c.wantMail("olga", "member_left ann 0", "member_left ann 0")[1].Expelled, true)
}

func TestRevocationEndsAMembershipOrAJob(t *testing.T) {
	c := newJob(t, client.Star, "ann", "bob")
	c.ok(failure(c.admin.Accounts.Revoke(c.ctx, &wire.RevokeRequest{Name: "ann"})))
	c.wantError(failure(c.as("ann").Receive(c.ctx, 0)), client.ErrDenied)
	c.want(c.wantMail("olga", "member_left ann 0")[0].Metadata, map[string]string{"reason": "its account was revoked"})
	c.ok(failure(c.admin.Accounts.Revoke(c.ctx, &wire.RevokeRequest{Name: "olga"})))
	c.want(c.wantMail("bob", "job_stopped admin 0")[0].Cancelled, true)
}

func TestCancellationReachesTheOwnerAndTheMembers(t *testing.T) {
	c := newJob(t, client.Ring, "ann")
	c.send("olga", saying("a"))
	c.ok(failure(c.admin.Jobs.CancelJob(c.ctx, &wire.CancelJobRequest{JobId: jobName})))
	c.want(c.wantMail("ann", "round_started olga 1 a", "job_stopped admin 1")[1].Cancelled, true)
	c.want(c.wantMail("olga", "job_stopped admin 1")[0].Cancelled, true)
	c.want(must(c.as("ann").Info(c.ctx)).State, client.Cancelled)
	c.wantError(failure(c.model("ann")), client.ErrNoModel)
}
