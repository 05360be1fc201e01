package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// patience bounds a whole test. Only one that hangs comes near it.
const patience = 90 * time.Second

const jobName = "study"

var quiet = slog.New(slog.DiscardHandler)

// consortium is a real coordinator on loopback, and its accounts. An account is made when it is first used.
type consortium struct {
	*testing.T
	ctx      context.Context
	options  coordinator.Options
	stop     func()
	admin    *remote.Client
	profiles string
	clients  map[string]*client.Client
	between  func() // runs before each use of a job
}

func newConsortium(t *testing.T) *consortium {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &consortium{T: t, ctx: ctx, profiles: t.TempDir(), clients: map[string]*client.Client{}, between: func() {}}
	c.options = coordinator.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: quiet}
	c.start()
	t.Cleanup(func() { cancel(); c.stop() })
	c.admin = must(remote.Open(c.profile("admin"), "", remote.Options{Patience: patience, Log: quiet}))
	t.Cleanup(c.admin.Close)
	c.options.Listen = must(url.Parse(c.admin.Profile().URL)).Host
	return c
}

// newJob returns a consortium in which olga owns a job, and has acknowledged that some members have joined.
func newJob(t *testing.T, topology client.Topology, members ...string) *consortium {
	c := newConsortium(t)
	c.ok(failure(c.client("olga").CreateCustomJob(c.ctx, client.Spec{Name: jobName, Topology: topology})))
	for _, name := range members {
		c.ok(c.as(name).Join(c.ctx))
		c.wantMail("olga", "member_joined "+name+" 0")
	}
	return c
}

func (c *consortium) start() {
	ctx, cancel := context.WithCancel(c.ctx)
	server, serving := must(coordinator.Open(ctx, c.options)), new(errgroup.Group)
	serving.Go(func() error { return server.Serve(ctx) })
	c.stop = func() {
		cancel()
		c.ok(serving.Wait())
	}
}

func (c *consortium) profile(name string) string {
	if name == "admin" {
		return filepath.Join(c.options.Dir, storage.AdminProfileFile)
	}
	return filepath.Join(c.profiles, name)
}

// client returns an account's. A name that ends in "-site" is a site's.
func (c *consortium) client(name string) *client.Client {
	known, enrolled := c.clients[name]
	if known != nil {
		return known
	}
	if !enrolled && name != "admin" {
		role := map[bool]string{true: identity.Site, false: identity.User}[strings.HasSuffix(name, "-site")]
		invited := must(c.admin.Accounts.Invite(c.ctx, &wire.InviteRequest{Name: name, Role: role}))
		must(remote.Enrol(c.ctx, must(identity.ParseInvitation(invited.Invitation)), c.profile(name), "", remote.Options{Patience: patience, Log: quiet}))
	}
	c.clients[name] = must(client.Open(c.profile(name), &client.Options{Log: quiet}))
	opened := c.clients[name]
	c.Cleanup(func() { _ = opened.Close() })
	return c.clients[name]
}

// closeClients leaves the accounts with only what is on disk, as if their programs had exited.
func (c *consortium) closeClients() {
	for name, opened := range c.clients {
		if c.clients[name] = nil; opened != nil {
			opened.Close()
		}
	}
}

func (c *consortium) as(name string) *client.Job {
	c.between()
	return c.client(name).Job(jobName)
}

func saying(text string) client.Message { return client.Message{Payload: strings.NewReader(text)} }

func sayingTo(member, text string) client.Message {
	return client.Message{Payload: strings.NewReader(text), To: member}
}

func (c *consortium) send(sender string, m client.Message) (id int64) {
	c.Helper()
	id, err := c.as(sender).Send(c.ctx, m)
	c.ok(err)
	return id
}

func (c *consortium) next(name string) *client.Notification {
	c.Helper()
	n, err := c.as(name).Receive(c.ctx, 0)
	c.ok(err)
	return n
}

// wantMail empties a mailbox, which must hold these notifications: each as "KIND FROM ROUND PAYLOAD".
func (c *consortium) wantMail(name string, want ...string) (mail []*client.Notification) {
	c.Helper()
	var got []string
	for {
		n, err := c.as(name).Receive(c.ctx, 0)
		if errors.Is(err, client.ErrTimedOut) || errors.Is(err, client.ErrStopped) || errors.Is(err, client.ErrNotMember) {
			c.want(got, want)
			return mail
		}
		c.ok(err)
		c.between()
		payload, err := n.Bytes(c.ctx)
		c.ok(errors.Join(err, c.as(name).Acknowledge(c.ctx, n.ID)))
		mail, got = append(mail, n), append(got, strings.TrimSpace(fmt.Sprintln(n.Kind, n.Sender, n.Round, string(payload))))
	}
}

func (c *consortium) lineage(name string) []client.LineageRow {
	c.Helper()
	rows, err := c.as(name).Lineage(c.ctx)
	c.ok(err)
	return rows
}

func (c *consortium) model(name string) (string, error) {
	var model bytes.Buffer
	err := c.as(name).DownloadModel(c.ctx, &model)
	return model.String(), err
}

func (c *consortium) wantFinalModel(name string) {
	c.Helper()
	got, err := c.model(name)
	c.ok(err)
	c.want(got, "final")
}

// wantStored checks how many payloads and models the coordinator holds.
func (c *consortium) wantStored(want int) {
	c.Helper()
	c.want(len(must(filepath.Glob(filepath.Join(c.options.Dir, "blobs", "job-"+jobName, "*")))), want)
}

func (c *consortium) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *consortium) want(got, want any) {
	c.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.Errorf("-want +got:\n%s", diff)
	}
}

var typedErrors = []error{
	client.ErrNotFound, client.ErrNameTaken, client.ErrAlreadyMember, client.ErrExpelled, client.ErrNotMember, client.ErrNotOwner, client.ErrNoMembers,
	client.ErrStopped, client.ErrIDReused, client.ErrNoModel, client.ErrTimedOut, client.ErrForked, client.ErrDenied, client.ErrInput, client.ErrUnreachable,
	client.ErrDamaged, client.ErrUntrusted,
}

// wantError checks that an error matches these, and no other of the package's.
func (c *consortium) wantError(got error, want ...error) {
	c.Helper()
	var matched []error
	for _, kind := range typedErrors {
		if errors.Is(got, kind) {
			matched = append(matched, kind)
		}
	}
	if !cmp.Equal(matched, want, cmpopts.EquateErrors()) {
		c.Errorf("the error %q matches %q, want %q", fmt.Sprint(got), matched, want)
	}
}

// must is for the steps of a set-up that no test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failure drops a call's result.
func failure[T any](_ T, err error) error { return err }
