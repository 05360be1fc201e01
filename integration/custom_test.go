//go:build integration && linux

package integration

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/consort-fl/consort/client"
)

// login makes a user, and returns its profile's path.
func (f *federation) login(name string) string {
	f.t.Helper()
	profile := f.path(name + ".profile")
	f.consort("login", f.admin("invite", name, "--role", "user").result(), "--profile", profile).exitsWith(0)
	return profile
}

func mustEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestCustomJobWithTheCoordinatorKilledBetweenEveryTwoCalls(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	f, clients := newFederation(t), map[string]*client.Client{}
	f.serve()
	for _, name := range []string{"olga", "ann", "bob"} {
		c, err := client.Open(f.login(name), &client.Options{Log: slog.New(slog.DiscardHandler)})
		check(t, err)
		defer c.Close()
		clients[name] = c
	}
	crash := func() {
		f.coordinator.kill()
		f.coordinator.start()
		f.coordinator.waitForLog(coordinatorIsUp)
	}
	as := func(name string) *client.Job {
		crash()
		return clients[name].Job("study")
	}
	send := func(name, to, payload string) {
		_, err := as(name).Send(ctx, client.Message{To: to, Payload: strings.NewReader(payload), Metadata: map[string]string{"of": payload}})
		check(t, err)
	}
	receive := func(name string, kind client.NotificationKind, from, payload string) int64 {
		t.Helper()
		n, err := as(name).Receive(ctx, 0)
		check(t, err)
		crash()
		content, err := n.Bytes(ctx)
		check(t, errors.Join(err, as(name).Acknowledge(ctx, n.ID)))
		mustEqual(t, []any{n.Kind, n.Sender, string(content), n.Metadata["of"]}, []any{kind, from, payload, payload})
		return n.ID
	}
	answer := func(name, model, update string, value float64) {
		receive(name, client.RoundStarted, "olga", model)
		send(name, "", update)
		id := receive("olga", client.MemberUpdated, name, update)
		check(t, as("olga").AssignContribution(ctx, id, value))
	}

	_, err := clients["olga"].CreateCustomJob(ctx, client.Spec{Name: "study", Topology: client.Star})
	check(t, err)
	for _, name := range []string{"ann", "bob"} {
		check(t, as(name).Join(ctx))
		receive("olga", client.MemberJoined, name, "")
	}
	send("olga", "", "first")
	answer("ann", "first", "ann's", 1)
	answer("bob", "first", "bob's", 2)
	send("olga", "ann", "second")
	answer("ann", "second", "ann's next", 3)
	check(t, as("olga").Stop(ctx, client.Message{Payload: strings.NewReader("final"), Metadata: map[string]string{"of": "final"}}))
	receive("bob", client.JobStopped, "olga", "final")

	for name, want := range map[string][]*float64{"ann": {new(1.0), new(3.0)}, "bob": {new(2.0)}, "olga": {nil, new(1.0), new(2.0), nil, new(3.0), nil}} {
		rows, err := as(name).Lineage(ctx)
		check(t, err)
		var contributions []*float64
		for _, row := range rows {
			contributions = append(contributions, row.Contribution)
		}
		mustEqual(t, contributions, want)
	}
	if err := as("bob").DeleteModel(ctx); !errors.Is(err, client.ErrNotOwner) {
		t.Errorf("a member's deletion: %v", err)
	}
	var model bytes.Buffer
	check(t, as("bob").DownloadModel(ctx, &model))
	mustEqual(t, model.String(), "final")

	f.consort("lineage", "export", "study", "-o", f.path("study.jsonl"), "--profile", f.path("bob.profile")).exitsWith(0)
	f.coordinator.kill()
	f.consort("lineage", "verify", f.path("study.jsonl"), "--key", f.path("coordinator", "ledger.pub"), "--model", f.write("model", "final")).exitsWith(0)
}

// The numbers are those in docs/custom-jobs.md.
func TestCustomExamples(t *testing.T) {
	for example, test := range map[string]struct {
		numbers map[string]string // by site
		want    string
	}{
		"star": {map[string]string{"north": "1 2 3 700", "east": "50 60 70"}, "the median is 50.00"},
		"ring": {map[string]string{"north": "5", "east": "37"}, "the total is 42"},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			f := newFederation(t).start()
			program := f.path(example)
			if output, err := exec.Command("go", "build", "-o", program, "../examples/custom/"+example).CombinedOutput(); err != nil {
				t.Fatalf("go build: %v\n%s", err, output)
			}
			owner := launchService(t, "the owner", nil, program, "owner", f.path("coordinator", "admin.profile"), "study", "2")
			f.coordinator.waitForLog("a job was submitted")
			var members []*process
			for site, numbers := range test.numbers {
				args := append([]string{program, "member", f.path(site, "site.profile"), "study"}, strings.Fields(numbers)...)
				members = append(members, launchService(t, site+"'s member", nil, args...))
			}
			for _, member := range members {
				mustEqual(t, member.result(), test.want)
			}
			mustMention(t, owner.exitsWith(0).stderr.String(), "north has joined", "east has joined")
		})
	}
}
