// Package client runs custom jobs on a Consort coordinator: the coordinator keeps
// the members, their mailboxes and a verifiable ledger, and your programs do the rest.
//
// An owner creates a job, and other accounts join it. In a Star the owner sends to all members or to
// one, and each member sends to the owner. In a Ring each member's message goes to the next, and
// the last one's to the owner. The owner ends the job with a final model.
//
// A Client and a Job need no state that the coordinator lacks, so a program may exit between any two calls, and go on later.
// Every call outlasts a restart of the coordinator, and is carried out once however often it is tried.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

// Options change how a Client connects.
type Options struct {
	// CAFile names a PEM file of further authorities to trust, such as that of a proxy which inspects TLS.
	CAFile string
	// Patience is how long a call goes on trying while the coordinator is out of reach, before it
	// returns ErrUnreachable. The default is until the call's context ends.
	Patience time.Duration
	// Log gets warnings, such as that the coordinator is out of reach. The default is slog.Default().
	Log *slog.Logger
}

// Client is one account's connection to its coordinator. It is safe for concurrent use.
type Client struct {
	remote *remote.Client
	terms  sync.Map // by job, as they were first read
}

// Open returns the client of a profile: one that "consort login" has made, or a site's DIR/site.profile.
// An empty path means $CONSORT_PROFILE, or else the user's usual profile. It does not dial yet. options may be nil.
//
// The heads of the ledgers that the account has seen are kept in a folder beside the profile.
func Open(profile string, options *Options) (*Client, error) {
	o := cmp.Or(options, &Options{})
	c, err := remote.Open(profile, o.CAFile, remote.Options{Patience: cmp.Or(o.Patience, remote.Forever), Log: cmp.Or(o.Log, slog.Default())})
	if err != nil {
		return nil, typed(err)
	}
	return &Client{remote: c}, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() error {
	c.remote.Close()
	return nil
}

// Account is the name that the client calls as.
func (c *Client) Account() string { return c.remote.Profile().Name }

// Topology says where a job's messages go.
type Topology string

// The topologies.
const (
	Star Topology = wire.Star
	Ring Topology = wire.Ring // in the order of joining
)

// Spec is what an owner decides about a job. None of it changes later.
type Spec struct {
	// Name is also the job's id in commands: up to 64 letters and digits, with - _ or . between them.
	Name string
	// Topology is Star by default.
	Topology Topology
	// Definition is for the members to read before they join: any bytes, up to 4 MiB.
	Definition []byte
	// Allowed lists the accounts that may see and join the job, which need not exist yet. If it is nil, every account of the coordinator may.
	Allowed []string
}

// State is where a job stands.
type State string

// The states of a custom job.
const (
	Running   State = wire.Running
	Done      State = wire.Done
	Cancelled State = wire.Cancelled // by "consort job cancel", or since its owner's account was revoked
)

// Info describes a job.
type Info struct {
	Spec
	Owner   string
	State   State
	Round   int  // how many messages the owner has sent
	Joined  bool // by this account
	Created time.Time
}

func infoOf(j *wire.CustomJob) Info {
	return Info{
		Spec:  Spec{Name: j.GetName(), Topology: Topology(j.GetTopology()), Definition: j.GetDefinition(), Allowed: j.GetAllowed()},
		Owner: j.GetOwner(), State: State(j.GetState()), Round: int(j.GetRound()), Joined: j.GetJoined(), Created: j.GetCreated().AsTime(),
	}
}

// CreateCustomJob starts a job that this account owns. It returns ErrNameTaken if any job has that name, also an earlier one of its own.
func (c *Client) CreateCustomJob(ctx context.Context, spec Spec) (*Job, error) {
	if spec.Allowed != nil && len(spec.Allowed) == 0 {
		return nil, typed(fault.Input("the job allows no account; name some in Allowed, or leave it nil to allow all"))
	}
	j := &wire.CustomJob{Name: spec.Name, Topology: string(cmp.Or(spec.Topology, Star)), Definition: spec.Definition, Allowed: spec.Allowed}
	if err := j.Check(); err != nil {
		return nil, typed(err)
	}
	if _, err := c.remote.Custom.CreateCustomJob(ctx, &wire.CreateCustomJobRequest{Job: j, Call: rand.Text()}); err != nil {
		return nil, typed(err)
	}
	return c.Job(spec.Name), nil
}

// CustomJobs lists, newest first, the custom jobs that this account may join or has a part in. Job.Info adds Definition and Allowed.
func (c *Client) CustomJobs(ctx context.Context) ([]Info, error) {
	response, err := c.remote.Custom.ListCustomJobs(ctx, &wire.ListCustomJobsRequest{})
	var jobs []Info
	for _, j := range response.GetJobs() {
		jobs = append(jobs, infoOf(j))
	}
	return jobs, typed(err)
}

// Job returns the handle of a job. It makes no call.
func (c *Client) Job(name string) *Job { return &Job{remote: c.remote, name: name, terms: &c.terms} }
