package site_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// canary is in every cell and path that must stay at the site.
const canary = "canary"

const (
	heart     = "data: {heart: {train: heart.csv}}\n"
	automatic = "policy: {approval: automatic}\n"

	shortJob = "model: linear\nstrategy: fedavg\nstop: {rounds: 2}\ndata: {name: heart, label: ill, drop: [name]}"
	endless  = "stop.rounds=1000000"
)

// patients generates a file in which only the names are canaries.
func patients(seed uint64, rows int) string {
	random, text := rand.New(rand.NewPCG(seed, 0)), "name,age,sex,ill\n"
	for i := range rows {
		text += fmt.Sprintf("%s%d,%d,%s,%s\n", canary, i, 30+random.IntN(50), []string{"m", "w"}[random.IntN(2)], []string{"no", "yes"}[i%2])
	}
	return text
}

// clinic is a site's folder, with a coordinator of its own.
type clinic struct {
	site.Folder
	t     *testing.T
	admin *remote.Client
	hub   string // the coordinator's folder
	stop  func() // the agent
}

func newFolder(t *testing.T, config string) *clinic {
	c := &clinic{t: t, Folder: site.Folder(filepath.Join(t.TempDir(), canary))}
	c.write("heart.csv", patients(1, 60))
	if config != "" {
		c.write("site.yaml", config)
	}
	return c
}

// newClinic starts the coordinator, but not yet the agent.
func newClinic(t *testing.T, config string) *clinic {
	c := newFolder(t, config)
	c.hub = t.TempDir()
	server, err := coordinator.Open(t.Context(), coordinator.Options{Dir: c.hub, Listen: "127.0.0.1:0", Log: logOf(t)})
	must(t, err)
	background(t, server.Serve)
	profile, err := identity.LoadProfile(filepath.Join(c.hub, storage.AdminProfileFile))
	must(t, err)
	c.admin = clientOf(t, profile)
	return c
}

func logOf(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

func clientOf(t *testing.T, profile *identity.Profile) *remote.Client {
	client, err := remote.New(profile, remote.Options{Patience: time.Minute, Log: logOf(t)})
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// background runs a service until stop, or the test's end.
func background(t *testing.T, serve func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan error, 1)
	go func() { ended <- serve(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (c *clinic) invite(name, role string) string {
	response, err := c.admin.Accounts.Invite(c.t.Context(), &wire.InviteRequest{Name: name, Role: role})
	must(c.t, err)
	return response.Invitation
}

func (c *clinic) login(name string) *remote.Client {
	invitation, err := identity.ParseInvitation(c.invite(name, identity.User))
	must(c.t, err)
	profile, err := remote.Enrol(c.t.Context(), invitation, filepath.Join(c.t.TempDir(), "profile"), "", remote.Options{Log: logOf(c.t)})
	must(c.t, err)
	return clientOf(c.t, profile)
}

func (c *clinic) start() *clinic { return c.startWith(site.Flags{}) }

// startWith starts the agent, in place of any that runs.
func (c *clinic) startWith(flags site.Flags) *clinic {
	options := site.Options{Folder: c.Folder, Flags: flags, Log: logOf(c.t)}
	if c.stop == nil {
		options.Join = c.invite("zurich", identity.Site)
	} else {
		c.stop()
	}
	c.stop = background(c.t, func(ctx context.Context) error { return site.Run(ctx, options) })
	eventually(c.t, "the site offers data", func() bool { return c.offered() != nil })
	return c
}

func (c *clinic) offered() (names []string) {
	response, err := c.admin.Accounts.ListData(c.t.Context(), &wire.ListDataRequest{})
	must(c.t, err)
	for _, set := range response.Data {
		names = append(names, set.Name)
	}
	return names
}

func (c *clinic) path(name string) string { return filepath.Join(string(c.Folder), name) }

func (c *clinic) write(name, content string) {
	must(c.t, os.MkdirAll(filepath.Dir(c.path(name)), 0o700))
	must(c.t, disk.ReplaceWith(c.path(name), []byte(content)))
}

func (c *clinic) read(name string) string {
	content, err := os.ReadFile(c.path(name))
	must(c.t, err)
	return string(content)
}

// submit starts shortJob, with some keys set.
func (c *clinic) submit(sets ...string) string { return c.submitAs(c.admin, sets...) }

func (c *clinic) submitAs(user *remote.Client, sets ...string) string {
	c.t.Helper()
	response, err := user.Jobs.SubmitJob(c.t.Context(), &wire.SubmitJobRequest{Text: shortJob, FileName: "study.yaml", Set: sets})
	must(c.t, err)
	return response.Job.Id
}

func (c *clinic) resume(id string) {
	_, err := c.admin.Jobs.ResumeJob(c.t.Context(), &wire.ResumeJobRequest{JobId: id})
	must(c.t, err)
}

func (c *clinic) job(id string) *wire.Job {
	response, err := c.admin.Jobs.GetJob(c.t.Context(), &wire.GetJobRequest{JobId: id})
	must(c.t, err)
	return response.Job
}

func (c *clinic) summary(id string) (summary run.Summary) {
	result, err := c.admin.Jobs.GetResult(c.t.Context(), &wire.GetResultRequest{JobId: id})
	must(c.t, err)
	must(c.t, json.Unmarshal([]byte(result.SummaryJson), &summary))
	return summary
}

// awaitEnd waits until a job is over, and checks its state and the parts of its reason.
func (c *clinic) awaitEnd(id, state string, reason ...string) {
	c.t.Helper()
	eventually(c.t, "the job ends", func() bool { return !wire.UnderWay(c.job(id).State) })
	if j := c.job(id); j.State != state {
		c.t.Fatalf("the job is %s, want %s: %s", j.State, state, j.Reason)
	}
	contains(c.t, c.job(id).Reason, reason...)
}

func (c *clinic) awaitPending(id, reason string) {
	c.t.Helper()
	eventually(c.t, "the job waits for "+reason, func() bool {
		members := c.job(id).Members
		return len(members) == 1 && members[0].State == wire.Pending && strings.Contains(members[0].Reason, reason)
	})
}

func (c *clinic) awaitRoundAfter(id string, round int32) {
	c.t.Helper()
	eventually(c.t, "a round is committed", func() bool { return c.job(id).Round > round })
}

// awaitModel returns the model that a job leaves in the site's folder.
func (c *clinic) awaitModel(id string) *model.Model {
	c.t.Helper()
	c.awaitEnd(id, wire.Done)
	eventually(c.t, "the model arrives", func() bool { _, err := os.Stat(c.ModelPath(id)); return err == nil })
	m, err := model.Load(c.t.Context(), c.ModelPath(id))
	must(c.t, err)
	return m
}

func (c *clinic) sent(id string) (lines []*site.Sent) {
	must(c.t, c.EachSent(id, func(sent *site.Sent) error { lines = append(lines, sent); return nil }))
	return lines
}

// replies counts the answers to a job's tasks that hold any output.
func (c *clinic) replies(id string) (count int) {
	for _, sent := range c.sent(id) {
		if sent.SHA256 != "" {
			count++
		}
	}
	return count
}

// expectNothingLeaked searches the site's logs of what it sent, and all that the coordinator has stored.
func (c *clinic) expectNothingLeaked() {
	c.t.Helper()
	paths, err := filepath.Glob(c.path("jobs/*/sent.jsonl"))
	must(c.t, err)
	must(c.t, filepath.WalkDir(c.hub, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil // the coordinator deletes blobs as it goes
	}))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		if before, after, found := strings.Cut(string(content), canary); found {
			c.t.Errorf("%s holds %q", path, before[max(0, len(before)-80):]+canary+after[:min(len(after), 80)])
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

// refused checks that err is the user's to fix, and says all of the parts.
func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInput) {
		t.Errorf("got %v, want an input error with %q", err, parts)
		return
	}
	contains(t, err.Error(), parts...)
}
