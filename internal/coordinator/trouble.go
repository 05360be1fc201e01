package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// trouble is a failure of the storage or the shards that no commit has followed.
type trouble struct {
	cause error
	since time.Time
}

// storageError is a fault of the coordinator's own, which may pass.
type storageError struct{ error }

func (e storageError) Unwrap() error { return e.error }

func ofStorage(err error) error {
	if err == nil {
		return nil
	}
	return storageError{err}
}

var errElsewhere = errors.New("another replica has met a failure of the storage, and logged it")

// troubled passes a failure of the storage on to a job's driver, so that its sites are not blamed for the delay.
func (c *Coordinator) troubled(id string, err error) error {
	if err != nil && !errors.Is(err, context.Canceled) && !c.passOn(id, err) {
		c.hub.wake(troubleWith, id)
	}
	return err
}

// passOn reports whether this replica drives the job.
func (c *Coordinator) passOn(id string, err error) bool {
	d := c.driverOf(id)
	if d != nil {
		select {
		case d.failures <- err:
		default:
		}
	}
	return d != nil
}

func (c *Coordinator) troubleOf(j *store.Job) string {
	if p := c.peers.known()[j.Driver]; p != nil {
		return p.Troubles[j.ID]
	}
	if d := c.driverOf(j.ID); d != nil {
		return d.whyStalled()
	}
	return ""
}

func (d *driver) whyStalled() string {
	t, shards := d.trouble.Load(), d.cluster.Load()
	if t == nil || isShardTrouble(t.cause) && shards != nil && shards.filled.Load() { // the next commit may be far off
		return ""
	}
	return d.storageTrouble(t.cause)
}

// noteTrouble returns how long the job has been in trouble.
func (d *driver) noteTrouble(err error) time.Duration {
	before, now := d.trouble.Load(), &trouble{err, time.Now()}
	switch {
	case before != nil && d.storageTrouble(before.cause) == d.storageTrouble(err):
	case isShardTrouble(err):
		d.log.Warn("the job goes back to its checkpoint, and waits for its shards", "cause", err)
	default:
		d.log.Error("the job waits for the storage", "cause", err)
	}
	if before != nil {
		now.since = before.since
	}
	d.trouble.Store(now)
	return time.Since(now.since)
}

// hasWaitedOut reports whether the storage has had as long as a site gets, and some more for its operator.
func (d *driver) hasWaitedOut() bool {
	t := d.trouble.Load()
	return t != nil && d.job != nil && time.Since(t.since)/fed.MaxAttempts > d.job.Members.Deadline+wire.MaxRetryDelay
}

func (c *Coordinator) storageTrouble(err error) string {
	if trouble, ok := errors.AsType[shardTrouble](err); ok {
		return trouble.reason
	}
	if c.storage.Place.IsRemote() { // the cause may name hosts and users
		return "the coordinator's storage has failed; its operator finds the cause in its log"
	}
	return fmt.Sprintf("the coordinator's storage has failed (%v); its operator must free space or mend it", disk.Cause(err))
}
