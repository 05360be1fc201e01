package client_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/ledger"
)

func (c *consortium) entries(name string) (entries []*ledger.Entry) {
	c.Helper()
	var export bytes.Buffer
	c.ok(c.as(name).ExportLedger(c.ctx, &export))
	c.ok(failure(ledger.Verify(&export, "", func(e *ledger.Entry) { entries = append(entries, e) })))
	return entries
}

func TestLastCreditIsShownAndAllStayOnRecord(t *testing.T) {
	c := newJob(t, client.Star, "ann", "bob")
	update := c.send("ann", client.Message{})
	for _, value := range []float64{1, 1, 2, 1, 3} {
		c.ok(c.as("olga").AssignContribution(c.ctx, update, value))
	}
	c.want(c.lineage("ann")[0].Contribution, new(3.0))
	for name, want := range map[string][]float64{"olga": {1, 2, 1, 3}, "ann": {1, 2, 1, 3}, "bob": nil} {
		var amounts []float64
		for _, e := range c.entries(name) {
			if e.Amount != nil {
				amounts = append(amounts, *e.Amount)
			}
		}
		c.want(amounts, want)
	}
}

func TestMemberRefusesAHistoryThatDoesNotExtendItsOwn(t *testing.T) {
	for name, rewritten := range map[string]int{"shortened": 0, "as long": 1, "longer": 3} {
		t.Run(name, func(t *testing.T) {
			c := newJob(t, client.Star, "ann")
			backup := filepath.Join(t.TempDir(), "backup")
			c.stop()
			c.ok(os.CopyFS(backup, os.DirFS(c.options.Dir)))
			c.start()
			c.send("ann", saying("disowned"))
			c.closeClients()
			c.stop()
			c.options.Dir = backup
			c.start()
			for range rewritten {
				c.send("olga", saying("rewritten"))
			}

			ann := c.as("ann")
			for _, err := range []error{
				failure(ann.Send(c.ctx, saying("a"))), failure(ann.Receive(c.ctx, 0)), failure(ann.Lineage(c.ctx)), ann.ExportLedger(c.ctx, io.Discard),
			} {
				c.wantError(err, client.ErrForked)
			}
			c.want(len(c.lineage("olga")), rewritten)
			c.ok(c.as("olga").Stop(c.ctx, saying("final")))
			c.wantError(failure(c.model("ann")), client.ErrForked)
			c.ok(os.Remove(filepath.Join(c.profile("ann")+".heads", jobName+".json")))
			c.wantFinalModel("ann")
		})
	}
}

func TestJoinSignsOnlyTheDefinitionThatWasRead(t *testing.T) {
	c := newConsortium(t)
	olga, ann, backup := c.client("olga"), c.client("ann"), filepath.Join(t.TempDir(), "backup")
	create := func(definition string) {
		c.ok(failure(olga.CreateCustomJob(c.ctx, client.Spec{Name: jobName, Topology: client.Star, Definition: []byte(definition)})))
	}
	c.stop()
	c.ok(os.CopyFS(backup, os.DirFS(c.options.Dir)))
	c.start()
	create("send a mean")
	c.ok(failure(ann.Job(jobName).Info(c.ctx)))
	c.stop()
	c.options.Dir = backup
	c.start()
	create("send every row")

	c.wantError(ann.Job(jobName).Join(c.ctx), client.ErrForked)
	c.wantError(failure(ann.Job(jobName).Info(c.ctx)), client.ErrForked)
	c.want(len(c.entries("olga")), 1)
	c.closeClients()
	c.ok(c.as("ann").Join(c.ctx))
}
