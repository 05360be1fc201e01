package client_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/consort-fl/consort/client"
)

func TestWrongCreationIsRefused(t *testing.T) {
	c := newJob(t, client.Star)
	create := func(name string, spec client.Spec) error { return failure(c.client(name).CreateCustomJob(c.ctx, spec)) }
	c.wantError(create("olga", client.Spec{Name: jobName, Topology: client.Star}), client.ErrNameTaken)
	c.wantError(create("ann", client.Spec{Name: "STUDY", Topology: client.Ring}), client.ErrNameTaken)
	c.wantError(create("west-site", client.Spec{Name: "new", Topology: client.Star}), client.ErrDenied)
	for _, spec := range []client.Spec{
		{Topology: client.Star},
		{Name: "../new", Topology: client.Star},
		{Name: "new", Topology: "mesh"},
		{Name: "new", Topology: client.Star, Definition: make([]byte, 4<<20+1)},
		{Name: "new", Topology: client.Star, Allowed: []string{"\xff"}},
		{Name: "new", Topology: client.Star, Allowed: []string{}}, // which must not open it to all
	} {
		c.wantError(create("olga", spec), client.ErrInput)
	}
	c.ok(create("olga", client.Spec{Name: "new", Definition: make([]byte, 4<<20)}))
	c.wantError(c.client("olga").Job("../study").Join(c.ctx), client.ErrInput)
	c.wantError(c.client("olga").Job("absent").Join(c.ctx), client.ErrNotFound)
	c.wantError(failure(client.Open(filepath.Join(c.profiles, "absent"), nil)), client.ErrInput)
}

func TestCallsThatNeedAMemberAreRefused(t *testing.T) {
	c := newJob(t, client.Star)
	olga, ann := c.as("olga"), c.as("ann")
	c.wantError(failure(olga.Send(c.ctx, saying("a"))), client.ErrNoMembers)
	c.wantError(olga.Join(c.ctx), client.ErrInput)
	wantNoMember := func() {
		t.Helper()
		for _, err := range []error{
			failure(ann.Send(c.ctx, saying("a"))), failure(ann.Receive(c.ctx, client.Forever)), ann.Leave(c.ctx), failure(c.model("ann")),
			failure(olga.Send(c.ctx, sayingTo("ann", "a"))), failure(olga.Send(c.ctx, sayingTo("nobody", "a"))), failure(olga.Send(c.ctx, sayingTo("olga", "a"))),
			olga.Expel(c.ctx, "nobody"), olga.Leave(c.ctx),
		} {
			c.wantError(err, client.ErrNotMember)
		}
	}
	wantNoMember()
	c.wantError(olga.Expel(c.ctx, "ann"), client.ErrNotMember)
	c.ok(ann.Join(c.ctx))
	c.wantError(ann.Join(c.ctx), client.ErrAlreadyMember)
	c.ok(ann.Leave(c.ctx))
	wantNoMember()
	c.want(must(olga.Info(c.ctx)).Round, 0)
	c.wantStored(0)
}

func TestMemberCannotActAsTheOwner(t *testing.T) {
	c := newJob(t, client.Star, "ann", "west-site")
	for _, name := range []string{"ann", "west-site"} {
		j, update := c.as(name), c.send(name, client.Message{})
		for _, err := range []error{
			j.Stop(c.ctx, saying("a")), failure(j.Send(c.ctx, sayingTo("ann", "a"))), j.Expel(c.ctx, "ann"), failure(j.Members(c.ctx)),
			j.AssignContribution(c.ctx, update, 1), j.AssignReward(c.ctx, update, 1), j.DeleteModel(c.ctx), j.GrantModel(c.ctx, "olga"), j.WithdrawModel(c.ctx, "olga"),
		} {
			c.wantError(err, client.ErrNotOwner)
		}
	}
	c.wantMail("olga", "member_updated ann 0", "member_updated west-site 0")
}

func TestStoppedJobTakesNoMoreMessagesOrMembers(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	olga, ann := c.as("olga"), c.as("ann")
	c.ok(olga.Stop(c.ctx, saying("final")))
	c.wantMail("ann", "job_stopped olga 0 final")
	for _, err := range []error{
		failure(olga.Send(c.ctx, saying("a"))), failure(ann.Send(c.ctx, saying("a"))), olga.Stop(c.ctx, saying("other")),
		olga.Expel(c.ctx, "ann"), ann.Leave(c.ctx), ann.Join(c.ctx), failure(olga.Receive(c.ctx, client.Forever)), failure(ann.Receive(c.ctx, client.Forever)),
	} {
		c.wantError(err, client.ErrStopped)
	}
	c.wantFinalModel("ann")
}

func TestWrongMessagesAndCreditsAreInvalid(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	olga, ann := c.as("olga"), c.as("ann")
	model, update := c.send("olga", client.Message{}), c.send("ann", client.Message{})
	for _, err := range []error{
		failure(ann.Send(c.ctx, client.Message{Round: 2})), failure(ann.Send(c.ctx, client.Message{Round: -1})), failure(olga.Send(c.ctx, client.Message{Round: 1})),
		failure(ann.Send(c.ctx, client.Message{ID: strings.Repeat("a", 201)})), failure(ann.Send(c.ctx, client.Message{ID: "\xff"})),
		olga.Stop(c.ctx, sayingTo("ann", "a")), olga.Expel(c.ctx, ""), olga.GrantModel(c.ctx, "nobody"),
		olga.AssignContribution(c.ctx, update, math.NaN()), olga.AssignContribution(c.ctx, update, math.Inf(1)), olga.AssignReward(c.ctx, update, -1),
		olga.AssignReward(c.ctx, model, 1), olga.AssignReward(c.ctx, 0, 1), olga.AssignReward(c.ctx, -1, 1), olga.AssignReward(c.ctx, 99, 1),
	} {
		c.wantError(err, client.ErrInput)
	}
	c.want(len(c.entries("olga")), 4)
}

func TestPayloadThatIsDamagedOrAcknowledgedSaysSo(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	c.send("olga", saying("weights"))
	n := c.next("ann")
	c.ok(os.WriteFile(must(filepath.Glob(filepath.Join(c.options.Dir, "blobs", "job-"+jobName, "*")))[0], []byte("heights"), 0o600))
	c.wantError(failure(n.Bytes(c.ctx)), client.ErrDamaged)
	c.ok(c.as("ann").Acknowledge(c.ctx, n.ID))
	_, err := n.Bytes(c.ctx)
	c.wantError(err, client.ErrNotFound)
	c.want(strings.Contains(err.Error(), "before acknowledging"), true)
}

func TestAnotherServerAtTheAddressIsUntrusted(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	c.closeClients()
	c.stop()
	c.options.Dir = t.TempDir()
	c.start()
	c.wantError(failure(c.as("ann").Info(c.ctx)), client.ErrUntrusted)
	c.wantError(failure(c.as("ann").Receive(c.ctx, client.Forever)), client.ErrUntrusted)
}
