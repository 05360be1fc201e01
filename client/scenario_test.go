package client_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/wire"
)

func TestStarFromCreationToLineage(t *testing.T) { playStar(newConsortium(t)) }

func TestStarWithEverythingRestartedBetweenCalls(t *testing.T) {
	c := newConsortium(t)
	c.between = func() {
		c.closeClients()
		c.stop()
		c.start()
	}
	playStar(c)
}

func playStar(c *consortium) {
	spec := client.Spec{Name: jobName, Topology: client.Star, Definition: []byte("average\x00\xff")}
	c.ok(failure(c.client("olga").CreateCustomJob(c.ctx, spec)))
	for _, name := range []string{"ann", "bob"} {
		c.want(must(c.as(name).Info(c.ctx)).Spec, spec)
		c.ok(c.as(name).Join(c.ctx))
		c.wantMail("olga", "member_joined "+name+" 0")
	}
	accuracy := func(text string) map[string]string { return map[string]string{"accuracy": text} }
	answer := func(name, round, update, score string, value float64) int64 {
		id := c.send(name, client.Message{Payload: strings.NewReader(update), Metadata: accuracy(score)})
		n := c.wantMail("olga", strings.Join([]string{"member_updated", name, round, update}, " "))[0]
		c.want([]any{n.ID, n.Metadata, n.Size}, []any{id, accuracy(score), int64(len(update))})
		c.ok(c.as("olga").AssignContribution(c.ctx, n.ID, value))
		return id
	}
	c.send("olga", saying("first"))
	c.wantMail("ann", "round_started olga 1 first")
	c.wantMail("bob", "round_started olga 1 first")
	answer("ann", "1", "ann's", "0.7", 0.25)
	bobs := answer("bob", "1", "bob's", "0.6", -0.5)
	c.send("olga", sayingTo("ann", "second"))
	c.wantMail("ann", "round_started olga 2 second")
	c.wantMail("bob")
	answer("ann", "2", "ann's next", "0.8", 0)
	c.ok(c.as("olga").Stop(c.ctx, saying("final")))
	c.ok(c.as("olga").AssignReward(c.ctx, bobs, 30))
	c.wantMail("ann", "job_stopped olga 2 final")
	c.wantMail("bob", "job_stopped olga 2 final")
	c.wantMail("olga")

	hash := func(text string) string { return wire.Hash([]byte(text)) }
	rows := []client.LineageRow{
		{ID: 3, Kind: client.ModelRow, Round: 1, Origin: "olga", SHA256: hash("first")},
		{ID: 4, Kind: client.UpdateRow, Round: 1, Origin: "ann", SHA256: hash("ann's"), Metadata: accuracy("0.7"), Contribution: new(0.25)},
		{ID: 6, Kind: client.UpdateRow, Round: 1, Origin: "bob", SHA256: hash("bob's"), Metadata: accuracy("0.6"), Contribution: new(-0.5), Reward: new(30.0)},
		{ID: 8, Kind: client.ModelRow, Round: 2, Origin: "olga", SHA256: hash("second")},
		{ID: 9, Kind: client.UpdateRow, Round: 2, Origin: "ann", SHA256: hash("ann's next"), Metadata: accuracy("0.8"), Contribution: new(0.0)},
		{ID: 11, Kind: client.FinalRow, Round: 2, Origin: "olga", SHA256: hash("final")},
	}
	key := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(c.options.Dir, coordinator.LedgerKeyFile)))))
	for name, want := range map[string][]client.LineageRow{"ann": {rows[1], rows[4]}, "bob": {rows[2]}, "olga": rows} {
		got := c.lineage(name)
		for i := range got {
			c.want(got[i].Time.IsZero(), false)
			got[i].Time = time.Time{}
		}
		c.want(got, want)
		var export bytes.Buffer
		c.ok(c.as(name).ExportLedger(c.ctx, &export))
		c.want(must(ledger.Verify(&export, key, nil)).Final.SHA256, hash("final"))
	}
	c.wantError(c.as("bob").DeleteModel(c.ctx), client.ErrNotOwner)
	c.wantFinalModel("bob")
	c.wantStored(1)
}
