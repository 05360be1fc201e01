package client_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/wire"
)

// refusals makes every call on the job, and returns how each has failed.
func (c *consortium) refusals(name string) (texts []string) {
	c.Helper()
	j := c.as(name)
	for _, err := range []error{
		failure(j.Info(c.ctx)), j.Join(c.ctx), j.Leave(c.ctx), j.Expel(c.ctx, "ann"), failure(j.Members(c.ctx)),
		failure(j.Send(c.ctx, saying("a"))), j.Stop(c.ctx, saying("a")), failure(j.Receive(c.ctx, 0)), j.Acknowledge(c.ctx, 1),
		j.DownloadModel(c.ctx, io.Discard), j.DeleteModel(c.ctx), j.GrantModel(c.ctx, name), j.WithdrawModel(c.ctx, name),
		failure(j.Lineage(c.ctx)), j.ExportLedger(c.ctx, io.Discard), j.AssignContribution(c.ctx, 2, 1),
	} {
		c.wantError(err, client.ErrNotFound)
		texts = append(texts, fmt.Sprint(err))
	}
	c.want(must(c.client(name).CustomJobs(c.ctx)), []client.Info{})
	return texts
}

func TestOutsiderCannotTellThatAJobOrItsModelExists(t *testing.T) {
	c := newConsortium(t)
	ofNoJob := c.refusals("eve")
	c.ok(failure(c.client("olga").CreateCustomJob(c.ctx, client.Spec{Name: jobName, Topology: client.Star, Allowed: []string{"ann", "idle"}})))
	c.ok(c.as("ann").Join(c.ctx))
	c.want(c.refusals("eve"), ofNoJob)
	c.ok(c.as("olga").Stop(c.ctx, saying("final")))
	for _, name := range []string{"eve", "west-site", "idle"} {
		c.want(c.refusals(name), ofNoJob)
	}
}

func TestJobsListsWhatAnAccountMayJoinOrHasAPartIn(t *testing.T) {
	c := newJob(t, client.Ring, "ann")
	c.send("olga", client.Message{})
	wantListed := func(name string, state client.State, joined bool) {
		t.Helper()
		jobs := must(c.client(name).CustomJobs(c.ctx))
		want := client.Info{Spec: client.Spec{Name: jobName, Topology: client.Ring}, Owner: "olga", State: state, Round: 1, Joined: joined}
		want.Created = must(c.as("olga").Info(c.ctx)).Created
		c.want(jobs, []client.Info{want})
	}
	wantListed("west-site", client.Running, false)
	c.ok(c.as("olga").Stop(c.ctx, saying("final")))
	wantListed("ann", client.Done, true)
	wantListed("admin", client.Done, false)
	c.refusals("west-site")
}

func TestGrantGivesTheModelUntilItIsWithdrawn(t *testing.T) {
	c := newJob(t, client.Star, "ann", "gone")
	c.ok(c.as("gone").Leave(c.ctx))
	c.ok(c.as("olga").Stop(c.ctx, saying("final")))
	c.refusals("rita")
	c.wantError(failure(c.model("gone")), client.ErrNotMember)
	for range 2 {
		c.ok(c.as("olga").GrantModel(c.ctx, "rita"))
	}
	c.wantFinalModel("rita")
	c.want(c.lineage("rita"), []client.LineageRow{})
	c.wantError(c.as("rita").DeleteModel(c.ctx), client.ErrNotOwner)
	c.wantError(c.as("rita").GrantModel(c.ctx, "gone"), client.ErrNotOwner)
	for range 2 {
		c.ok(c.as("admin").WithdrawModel(c.ctx, "rita"))
	}
	c.refusals("rita")
	c.wantError(c.as("olga").WithdrawModel(c.ctx, "ann"), client.ErrInput)
	c.wantFinalModel("ann")

	var access []string
	for _, e := range c.entries("olga") {
		if e.Kind == ledger.Access {
			access = append(access, e.Origin+" "+e.State+" "+e.Subject)
		}
	}
	c.want(access, []string{"olga granted rita", "admin withdrawn rita"})
}

func TestDeletedModelLeavesItsHashInTheLedger(t *testing.T) {
	for _, deleter := range []string{"olga", "admin"} {
		t.Run(deleter, func(t *testing.T) {
			c := newJob(t, client.Star, "ann")
			c.wantError(failure(c.model("ann")), client.ErrNoModel)
			c.wantError(c.as(deleter).DeleteModel(c.ctx), client.ErrNoModel)
			c.ok(c.as("olga").Stop(c.ctx, saying("final")))
			c.wantFinalModel(deleter)
			for range 2 {
				c.ok(c.as(deleter).DeleteModel(c.ctx))
			}
			c.wantStored(0)
			c.wantError(failure(c.model("ann")), client.ErrNoModel)
			c.wantError(failure(c.next("ann").Bytes(c.ctx)), client.ErrNoModel)

			hash, entries := wire.Hash([]byte("final")), c.entries("ann")
			c.want(c.lineage("olga")[0].SHA256, hash)
			c.want([]any{len(entries), entries[2].SHA256, entries[3].Kind, entries[3].Origin, entries[3].SHA256}, []any{4, hash, ledger.Deletion, deleter, hash})
		})
	}
}

func TestJobMayStopWithoutAModel(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	c.ok(c.as("olga").Stop(c.ctx, client.Message{}))
	c.want(c.wantMail("ann", "job_stopped olga 0")[0].Cancelled, false)
	c.wantError(failure(c.model("ann")), client.ErrNoModel)
	c.wantError(c.as("olga").DeleteModel(c.ctx), client.ErrNoModel)
}

func TestAdminOverseesAJobButDoesNotRunIt(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	admin := c.as("admin")
	c.ok(admin.AssignReward(c.ctx, c.send("ann", client.Message{}), 3))
	c.want(c.lineage("admin"), c.lineage("olga"))
	c.want(must(admin.Members(c.ctx)), []string{"ann"})
	c.wantError(admin.Stop(c.ctx, saying("a")), client.ErrNotOwner)
	c.wantError(admin.Expel(c.ctx, "ann"), client.ErrNotOwner)
	c.wantError(failure(admin.Receive(c.ctx, 0)), client.ErrNotMember)
}
