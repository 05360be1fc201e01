package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// driver takes one job from wherever the store says it is to its end. It holds
// nothing that the store lacks, so it meets any trouble as it would a crash: by starting over.
type driver struct {
	*Coordinator
	id    string
	lease int64 // of the present attempt
	log   *slog.Logger
	stop  context.CancelFunc
	done  chan struct{}

	calm     time.Time  // no deadline runs before this
	failures chan error // of the storage, met while serving the job's sites
	trouble  atomic.Pointer[trouble]

	cluster    atomic.Pointer[cluster]
	lostShards map[string]time.Time // by token

	job    *job.Job
	from   *model.Model
	policy *strategy.Policy

	valuation *wire.Valuation // if the job is one
	training  int             // the one of those that is under way
}

// drivenKinds are the jobs that have a driver. A custom job has its owner's program instead.
var drivenKinds = []string{wire.TrainingKind, wire.ValuationKind, wire.StatsKind}

// drive starts a job's driver, unless it has one.
func (c *Coordinator) drive(id string, calm time.Time) {
	ctx, stop := context.WithCancel(c.running)
	d := &driver{
		Coordinator: c, id: id, log: c.Log.With("job", id), stop: stop, done: make(chan struct{}),
		calm: calm, failures: make(chan error, 1), lostShards: map[string]time.Time{},
	}
	if _, driven := c.drivers.LoadOrStore(id, d); driven {
		stop()
		return
	}
	c.driving.Go(func() {
		defer close(d.done)
		defer c.drivers.Delete(id)
		defer stop()
		d.run(ctx)
		d.from = nil
		d.letGo(c.running)
		debug.FreeOSMemory()
	})
}

func (c *Coordinator) driverOf(id string) *driver {
	found, _ := c.drivers.Load(id)
	d, _ := found.(*driver)
	return d
}

func (c *Coordinator) stopDriver(id string) {
	if d := c.driverOf(id); d != nil {
		d.stop()
		<-d.done
	}
}

// stateChanged wakes a job's watchers and sites. If it cannot, they learn of it at their next poll.
func (c *Coordinator) stateChanged(ctx context.Context, id string) {
	c.hub.wake(eventsOf, id)
	members, _ := c.store.Members(ctx, id)
	for _, m := range members {
		c.hub.wake(mailboxOf, m.Site)
	}
}

// ended follows the end of a job, whose driver must do no more.
func (c *Coordinator) ended(ctx context.Context, id string) {
	c.stateChanged(ctx, id)
	c.tidyOrWarn(ctx, id)
}

func (d *driver) run(ctx context.Context) {
	newShard, stopListening := d.hub.listen(newShards, "")
	defer stopListening()
	for {
		err := d.attempt(ctx)
		if _, passing := errors.AsType[storageError](err); passing && !isOutOfHand(err) && d.hasWaitedOut() {
			err = errors.New(d.storageTrouble(err))
		}
		if _, passing := errors.AsType[storageError](err); err != nil && !passing && ctx.Err() == nil {
			err = d.fail(ctx, err)
		}
		if err == nil || ctx.Err() != nil || isOutOfHand(err) {
			return
		}
		waited := d.noteTrouble(err)
		select {
		case <-time.After(min(max(waited/2, 100*time.Millisecond), wire.MaxRetryDelay)):
		case <-newShard:
		case <-ctx.Done():
			return
		}
		d.calm = time.Now().Add(wire.MaxRetryDelay)
	}
}

func isOutOfHand(err error) bool {
	return errors.Is(err, store.ErrEnded) || errors.Is(err, store.ErrLeased)
}

// letGo tidies up first: until the lease is released, no other replica can resume the job.
func (d *driver) letGo(ctx context.Context) {
	j, err := d.store.Job(ctx, d.id)
	if err != nil || d.lease == 0 || ctx.Err() != nil {
		return
	}
	if j.Lease != d.lease {
		d.log.Warn("another replica has taken the job over")
		return
	}
	d.ended(ctx, d.id)
	_ = d.store.ReleaseLease(ctx, d.id, d.peers.self.ID) // else this replica takes the job up itself, should it be resumed
}

// change updates the job, unless it has been cancelled.
func (d *driver) change(ctx context.Context, change func(*amendment) error) error {
	return ofStorage(d.amend(ctx, d.id, func(a *amendment) error {
		if !wire.UnderWay(a.job.State) {
			return store.ErrEnded
		}
		if a.job.Lease != d.lease {
			return store.ErrLeased
		}
		return change(a)
	}))
}

func (d *driver) fail(ctx context.Context, cause error) error {
	reason := strings.ToValidUTF8(cause.Error(), "?")
	// Tasks and replies can be made again, and on a full disk theirs is the space for saying so.
	_ = d.storage.Sweep(ctx, d.id, d.lease, d.blobs.Delete, func(key blob.Key) bool { return key.Tag == storage.KeptTag || key.Tag == storage.FromTag })
	err := d.change(ctx, func(a *amendment) error {
		defer func() { a.job.InputFault = errors.Is(cause, fault.ErrInput) }()
		return a.setState(wire.Failed, ledger.Coordinator, reason)
	})
	if err == nil {
		d.log.Warn("the job has failed", "reason", reason)
	}
	return err
}

func (d *driver) attempt(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // one job must not take the others down
			d.log.Error("internal error", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v; please report it, with the job file", cause)
		}
	}()
	select {
	case <-d.failures: //nolint:errcheck // it is of the last attempt, and this one meets it again if it lasts
	default:
	}
	stored, err := d.store.TakeLease(ctx, d.id, d.peers.self.ID)
	if err != nil {
		return ofStorage(err)
	}
	d.lease = stored.Lease
	if err := d.load(ctx, stored); err != nil {
		return err
	}
	if stored.State == wire.Waiting {
		if err := d.gather(ctx, stored); err != nil {
			return err
		}
	}
	if d.valuation != nil {
		return d.value(ctx, stored)
	}
	result, err := d.train(ctx, stored)
	if err != nil {
		return err
	}
	if result.Stats != nil {
		return d.finishStats(ctx, result.Stats)
	}
	return d.finish(ctx, result)
}
