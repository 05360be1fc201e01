package coordinator_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// patience bounds a whole test. Only one that hangs comes near it.
const patience = 90 * time.Second

const jobText = `name: clinics
data: {name: clinics, label: readmitted, holdout: {validation: 0.2}}
model: {type: network, layers: [{dense: 4}, relu]}
stop: {rounds: 3}
simulate:
  sites: {east: {train: east.csv}, south: {train: south.csv}, west: {train: west.csv}}
`

// Settings to lay over jobText.
const (
	westAlone   = "members.sites=[west]"
	eastAndWest = "members.sites=[east, west]"
	allThree    = "members.sites=[east, south, west]"
	largeModel  = "model.layers=[{dense: 1500}, relu]" // too large to travel inside a call
)

var clinics = must(filepath.Abs("../../examples/clinics"))

// federation is a real coordinator on loopback, which ends with its test.
type federation struct {
	*testing.T
	ctx     context.Context
	options coordinator.Options
	server  *coordinator.Coordinator
	admin   *remote.Client
	ahead   atomic.Int64 // the coordinator's clock, of this machine's
	log     logBuffer
	stop    func()
}

func newFederation(t *testing.T, adjust ...func(*coordinator.Options)) *federation {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	f := &federation{T: t, ctx: ctx}
	t.Cleanup(func() {
		if cancel(); t.Failed() {
			t.Log(f.log.String())
		}
	})
	f.options = coordinator.Options{
		Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: f.logger("coordinator"),
		Now: func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) },
	}
	for _, change := range adjust {
		change(&f.options)
	}
	f.start()
	f.admin = f.client(f.adminProfile())
	f.options.Listen = f.admin.Profile().URL[strings.Index(f.admin.Profile().URL, "//")+2:]
	return f
}

// start serves the folder, at the same address each time.
func (f *federation) start() {
	f.Helper()
	server, err := coordinator.Open(f.ctx, f.options)
	f.ok(err)
	f.server, f.stop = server, f.background("the coordinator", server.Serve)
}

func (f *federation) restart() {
	f.Helper()
	f.stop()
	f.start()
}

// background runs a service until the result is called, or the test ends.
func (f *federation) background(who string, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Errorf("%s: %v", who, err)
		}
	})
	f.Cleanup(stop)
	return stop
}

func (f *federation) moveClock(by time.Duration) { f.ahead.Add(int64(by)) }

func (f *federation) adminProfile() *identity.Profile {
	return must(identity.LoadProfile(filepath.Join(f.options.Dir, storage.AdminProfileFile)))
}

func (f *federation) client(profile *identity.Profile) *remote.Client {
	client := must(remote.New(profile, remote.Options{Patience: patience, Log: slog.New(slog.DiscardHandler)}))
	f.Cleanup(client.Close)
	return client
}

func (f *federation) invite(name, role string) *identity.Invitation {
	f.Helper()
	invited, err := f.admin.Accounts.Invite(f.ctx, &wire.InviteRequest{Name: name, Role: role})
	f.ok(err)
	return must(identity.ParseInvitation(invited.Invitation))
}

// enrol shows an invitation with a new key.
func (f *federation) enrol(invitation *identity.Invitation) (*remote.Client, error) {
	client := f.client(identity.NewProfile(f.admin.Profile().Address, invitation.Name, invitation.Role))
	return client, failure(client.Accounts.Enrol(f.ctx, &wire.EnrolRequest{Secret: invitation.Secret, PublicKey: client.Profile().PublicKey()}))
}

func (f *federation) account(name, role string) *remote.Client {
	f.Helper()
	client, err := f.enrol(f.invite(name, role))
	f.ok(err)
	return client
}

func (f *federation) revoke(name string) {
	f.Helper()
	f.ok(failure(f.admin.Accounts.Revoke(f.ctx, &wire.RevokeRequest{Name: name})))
}

// agent starts the real agent of a clinic, which approves every job.
func (f *federation) agent(name string) {
	f.runAgent(f.agentOptions(name, filepath.Join(clinics, name+".csv")))
}

func (f *federation) agentOptions(name, file string) site.Options {
	return site.Options{
		Folder: site.Folder(f.TempDir()), Join: f.invite(name, identity.Site).Encode(), Log: f.logger(name),
		Flags: site.Flags{Data: map[string]string{"clinics": file}, Approval: site.Automatic},
	}
}

func (f *federation) runAgent(options site.Options) (stop func()) {
	return f.background("an agent", func(ctx context.Context) error { return site.Run(ctx, options) })
}

func (f *federation) submit(owner *remote.Client, set ...string) (id string) {
	f.Helper()
	response, err := owner.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Text: jobText, Set: set})
	f.ok(err)
	return response.Job.Id
}

func (f *federation) job(id string) *wire.Job {
	f.Helper()
	response, err := f.admin.Jobs.GetJob(f.ctx, &wire.GetJobRequest{JobId: id})
	f.ok(err)
	return response.Job
}

func (f *federation) waitFor(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		if remote.Sleep(f.ctx, 10*time.Millisecond) != nil {
			f.Fatalf("waited in vain for %s", what)
		}
	}
}

// wantEnd waits until a job ends, which it must in this state and for a reason with these words.
func (f *federation) wantEnd(id, state string, words ...string) (j *wire.Job) {
	f.Helper()
	f.waitFor("the job's end", func() bool { j = f.job(id); return !wire.UnderWay(j.State) })
	if j.State != state {
		f.Fatalf("the job is %s, not %s: %s", j.State, state, j.Reason)
	}
	f.wantWords(j.Reason, words...)
	return j
}

// model waits until a job is done, and returns its model file.
func (f *federation) model(id string) []byte {
	f.Helper()
	f.wantEnd(id, wire.Done)
	response, err := f.admin.Jobs.GetModel(f.ctx, &wire.GetModelRequest{JobId: id})
	f.ok(err)
	content, err := f.admin.Fetch(f.ctx, id, response.Model.File, nil)
	f.ok(err)
	return content
}

func (f *federation) simulatedJob(set ...string) *job.Job {
	f.Helper()
	j, err := job.Parse(filepath.Join(clinics, "job.yaml"), []byte(jobText), job.Options{Set: set})
	f.ok(err)
	return j
}

// simulate returns the model file that the simulator makes of the job.
func (f *federation) simulate(set ...string) []byte {
	f.Helper()
	result, err := sim.Run(f.ctx, f.simulatedJob(set...), sim.Options{Out: filepath.Join(f.TempDir(), "run")})
	f.ok(err)
	return must(result.Model.File()).Bytes()
}

func (f *federation) wantSimulatorsModel(id string, set ...string) {
	f.Helper()
	if !bytes.Equal(f.model(id), f.simulate(set...)) {
		f.Errorf("the model differs from the simulator's for %q", set)
	}
}

// blobFiles lists the files of a job's blobs.
func (f *federation) blobFiles(id, pattern string) []string {
	return must(filepath.Glob(filepath.Join(f.options.Dir, "blobs", "job-"+id, pattern)))
}

func (f *federation) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *federation) wantRefusal(err error, code connect.Code, words ...string) {
	f.Helper()
	if !remote.HasCode(err, code) {
		f.Fatalf("got %v, want a refusal as %v", err, code)
	}
	f.wantWords(err.Error(), words...)
}

func (f *federation) wantWords(text string, words ...string) {
	f.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			f.Errorf("%q is missing from: %s", word, text)
		}
	}
}

func (f *federation) logger(who string) *slog.Logger {
	return slog.New(slog.NewTextHandler(&f.log, nil)).With("at", who)
}

type logBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

// must is for the steps of a set-up that no test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("setting up: %w", err))
	}
	return value
}

// failure drops a call's response.
func failure[T any](_ T, err error) error { return err }

func naming(content []byte) *wire.Blob {
	return &wire.Blob{Sha256: wire.Hash(content), Size: int64(len(content))}
}

func reading(content []byte) func() io.Reader {
	return func() io.Reader { return bytes.NewReader(content) }
}

// flipLastByte damages a file as a power failure may, and leaves its size.
func flipLastByte(path string) error {
	content := must(os.ReadFile(path))
	content[len(content)-1] ^= 1
	return os.WriteFile(path, content, 0o600)
}
