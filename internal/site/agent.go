// Package site is an organisation's agent: it dials out to a coordinator, asks its
// operator about each job, and runs the tasks of those that it joins on its own files.
package site

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/monitor"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

// Options say how an agent starts.
type Options struct {
	Folder
	Flags
	Join    string // an invitation
	CAFile  string
	Version string
	Metrics monitor.Options
	Log     *slog.Logger
}

// MuchSkew is a difference between two clocks that is worth a word.
const MuchSkew = 5 * time.Minute

type agent struct {
	Options
	name     string
	identity ed25519.PublicKey
	instance string
	client   *remote.Client
	settings settings
	meters   meters
	running  sync.WaitGroup
	amnesias atomic.Int64 // how often the coordinator has forgotten the site's answers

	mutex     sync.Mutex
	workers   map[string]*worker            // of the jobs under way; nil for one that cannot be stored
	last      map[string]*worker            // of each job, until it has stopped
	held      map[string]context.CancelFunc // by ticket
	interrupt context.CancelFunc            // the open poll
}

// Run is the agent. It returns once the context ends, or the coordinator refuses the site for good.
func Run(ctx context.Context, o Options) (err error) {
	lock, err := disk.Lock(string(o.Folder), "site agent")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	a := &agent{Options: o, instance: rand.Text(), workers: map[string]*worker{}, last: map[string]*worker{}, held: map[string]context.CancelFunc{}}
	if err := a.openMetrics(ctx); err != nil { // before joining, so that a port that is taken costs no invitation
		return err
	}
	defer func() { err = errors.Join(err, a.meters.Close()) }()
	if err = a.open(ctx); err == nil {
		defer a.client.Close()
		err = a.serve(ctx)
	}
	if ctx.Err() != nil {
		o.Log.Info("stopped")
		return nil
	}
	return err
}

func (a *agent) serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer a.running.Wait()
	defer stop()
	records, err := a.Records()
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Ended == "" {
			a.start(ctx, r)
		}
	}
	a.running.Go(func() { a.settings.watch(ctx) })
	var announced []string
	for trouble, hasAnnounced, wasForgotten := "", false, false; ; {
		poll, request := a.nextPoll(ctx)
		var response *wire.PollResponse
		if names := a.settings.current().dataNames(); !hasAnnounced || !slices.Equal(names, announced) {
			err = a.announce(poll, names)
			if announced, hasAnnounced = names, err == nil; hasAnnounced && wasForgotten {
				wasForgotten = false
				a.amnesias.Add(1)
			}
		} else if response, err = a.client.Sites.Poll(poll, request); err == nil {
			a.take(ctx, response)
		}
		if err == nil {
			a.meters.lastContact.SetToCurrentTime()
		}
		switch refusal, _ := errors.AsType[*remote.Error](err); {
		case refusal != nil && refusal.Reason() == wire.NotAnnounced:
			hasAnnounced, wasForgotten = false, true
		case ctx.Err() != nil, remote.HasCode(err, connect.CodePermissionDenied, connect.CodeFailedPrecondition, connect.CodeAborted):
			return err
		case err == nil || poll.Err() != nil:
			trouble = ""
		default:
			if err.Error() != trouble {
				a.Log.Warn("trying again until the coordinator answers", "cause", err)
			}
			trouble, _ = err.Error(), remote.Sleep(ctx, wire.MaxRetryDelay)
		}
	}
}

func (a *agent) announce(ctx context.Context, names []string) error {
	_, err := a.client.Sites.Announce(ctx, &wire.AnnounceRequest{Protocol: wire.Protocol, Version: a.Version, Instance: a.instance, Data: names})
	if err != nil {
		return err
	}
	a.Log.Info("connected; waiting for jobs", "site", a.name, "data", names, "approval", a.settings.current().Policy.Approval)
	if skew := a.client.ClockSkew(); skew.Abs() > MuchSkew {
		a.Log.Warn("this machine's clock differs from the coordinator's; only the times in the site's log depend on it", "ahead", skew.Round(time.Minute))
	}
	return nil
}

func (a *agent) nextPoll(ctx context.Context) (context.Context, *wire.PollRequest) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.interrupt != nil {
		a.interrupt()
	}
	ctx, a.interrupt = context.WithCancel(ctx)
	return ctx, &wire.PollRequest{
		Instance: a.instance, Jobs: slices.Collect(maps.Keys(a.workers)), Tickets: slices.Collect(maps.Keys(a.held)), Wait: durationpb.New(wire.MaxWait),
	}
}

// pollAgain ends the open poll, whose request is out of date.
func (a *agent) pollAgain() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.interrupt != nil {
		a.interrupt()
	}
}

func (a *agent) take(ctx context.Context, response *wire.PollResponse) {
	for _, o := range response.Offers {
		a.start(ctx, &Record{
			Format: format, ID: o.JobId, Owner: o.Owner, Job: o.JobYaml, Schema: o.SchemaJson, Received: time.Now(),
			Values: o.Valuation.GetJobId(), Trainings: o.Valuation.GetTrainings(), Stats: o.Stats,
		})
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, ticket := range response.Withdrawn {
		if cancel := a.held[ticket]; cancel != nil {
			cancel()
			delete(a.held, ticket)
		}
	}
	for _, ending := range response.Endings {
		if w := a.workers[ending.JobId]; w != nil {
			w.end(ending)
		}
		delete(a.workers, ending.JobId)
	}
	for _, task := range response.Tasks {
		if a.held[task.Ticket] == nil {
			a.hold(ctx, task)
		}
	}
}

// start gives a job its worker, which waits for any earlier one of that job to stop.
func (a *agent) start(ctx context.Context, r *Record) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if _, known := a.workers[r.ID]; known {
		return
	}
	if !wire.IsJobID(r.ID) {
		a.Log.Warn("ignoring a job whose id cannot be a folder's name", "job", r.ID)
		a.workers[r.ID] = nil
		return
	}
	w, earlier := newWorker(ctx, a, r), a.last[r.ID]
	a.workers[r.ID], a.last[r.ID] = w, w
	a.running.Go(func() {
		if earlier != nil {
			<-earlier.stopped
		}
		w.run(ctx)
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.last[r.ID] == w {
			delete(a.last, r.ID)
		}
	})
}

// hold starts on a task. The caller has the mutex.
func (a *agent) hold(ctx context.Context, task *wire.Task) {
	w := a.workers[task.JobId]
	if w != nil {
		ctx = w.underWay
	}
	ctx, cancel := context.WithCancel(ctx)
	a.held[task.Ticket] = cancel
	a.running.Go(func() {
		defer cancel()
		err := fmt.Errorf("the site has not been offered the job %s", fault.Quote(task.JobId))
		if w != nil {
			err = w.do(ctx, task)
		}
		if err != nil && ctx.Err() == nil {
			a.Log.Warn("a task will be tried again", "job", task.JobId, "task", task.Id, "cause", err)
			_ = remote.Sleep(ctx, time.Second)
			defer a.pollAgain()
		}
		a.mutex.Lock()
		defer a.mutex.Unlock()
		delete(a.held, task.Ticket)
	})
}
