package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/consort-fl/consort/client"
)

// custom NAME OWNER MEMBER METADATA MODEL runs a custom job, for which there is no command, with two profiles.
// The member sends one update, with the metadata in a JSON file. The owner credits it, and stops with the text MODEL.
func custom(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	open := func(profile string) *client.Client {
		c, err := client.Open(ts.MkAbs(profile), nil)
		ts.Check(err)
		ts.Defer(func() { _ = c.Close() })
		return c
	}
	owner, err := open(args[1]).CreateCustomJob(ctx, client.Spec{Name: args[0], Topology: client.Star})
	ts.Check(err)
	member, update := open(args[2]).Job(args[0]), client.Message{Payload: strings.NewReader("update")}
	ts.Check(member.Join(ctx))
	_, err = owner.Send(ctx, client.Message{Payload: strings.NewReader("first model")})
	ts.Check(err)
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[3])), &update.Metadata))
	id, err := member.Send(ctx, update)
	ts.Check(err)
	ts.Check(owner.AssignContribution(ctx, id, -0.25))
	ts.Check(owner.AssignReward(ctx, id, 12.5))
	ts.Check(owner.Stop(ctx, client.Message{Payload: strings.NewReader(args[4])}))
}
