package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/wire"
)

// NotificationKind says what a Notification tells. A later release may add kinds, which a program should acknowledge and pass over.
type NotificationKind string

// The kinds of notification.
const (
	MemberJoined  NotificationKind = wire.MemberJoined  // to the owner
	MemberLeft    NotificationKind = wire.MemberLeft    // to the owner and, if it was expelled, to that member
	MemberUpdated NotificationKind = wire.MemberUpdated // a member's message: to the owner, or to the next in a ring
	RoundStarted  NotificationKind = wire.RoundStarted  // the owner's message
	JobStopped    NotificationKind = wire.JobStopped    // to every member and, if another has cancelled the job, to the owner
)

// Notification is one item in an account's mailbox.
type Notification struct {
	// ID is that of its entry in the ledger. IDs rise in the order of arrival.
	ID   int64
	Kind NotificationKind
	// Sender is the member that it is about, or else who has started the round or stopped the job.
	Sender   string
	Round    int
	Time     time.Time
	Metadata map[string]string
	// Size is the length of its payload: a message's or, for JobStopped, the final model's.
	Size int64

	Expelled  bool // for MemberLeft
	Cancelled bool // for JobStopped: there is no final model

	job     *Job
	payload *wire.Blob
}

// Forever is the time-out of a Receive that waits until its context ends.
const Forever time.Duration = math.MaxInt64

// Receive returns the oldest notification that the account has not acknowledged, and returns the same one again until it has.
// It waits for up to timeout, and then returns ErrTimedOut; with 0 or less it only looks.
// Once the mailbox is empty and can get no more, it returns ErrStopped, ErrExpelled or ErrNotMember.
func (j *Job) Receive(ctx context.Context, timeout time.Duration) (*Notification, error) {
	return j.ReceiveAfter(ctx, 0, timeout)
}

// ReceiveAfter is Receive for the notifications after an ID. With it a program can
// gather several, and acknowledge them only once it has stored or sent what came of them.
func (j *Job) ReceiveAfter(ctx context.Context, id int64, timeout time.Duration) (n *Notification, err error) {
	err = j.call(func() error {
		found, err := j.await(ctx, id, max(0, timeout))
		if err != nil {
			return err
		}
		n = &Notification{
			ID: found.Id, Kind: NotificationKind(found.Kind), Sender: found.Sender, Round: int(found.Round), Time: found.Time.AsTime(), Metadata: found.Metadata,
			Size: found.Payload.GetSize(), Expelled: found.State == wire.Expelled, Cancelled: found.State == wire.Cancelled, job: j, payload: found.Payload,
		}
		return nil
	})
	return n, err
}

// await returns a notification only if the history that it belongs to extends the one seen before.
func (j *Job) await(ctx context.Context, after int64, timeout time.Duration) (*wire.Notification, error) {
	const grace = 5 * time.Second // for the last answer, from a coordinator that is there
	began, calls := time.Now(), ctx
	if timeout < Forever-grace {
		var stop context.CancelFunc
		calls, stop = context.WithTimeout(ctx, timeout+grace)
		defer stop()
	}
	for {
		wait := min(wire.MaxWait, max(0, timeout-time.Since(began)))
		response, err := j.remote.Custom.Receive(calls, &wire.ReceiveRequest{JobId: j.name, After: after, Wait: durationpb.New(wait)})
		if err == nil {
			err = j.remote.CheckHead(calls, j.name)
		}
		switch {
		case err != nil && calls.Err() != nil && ctx.Err() == nil:
			return nil, &failure{"the coordinator has not answered within the time-out", []error{ErrTimedOut, ErrUnreachable}}
		case err != nil || response.Notification != nil:
			return response.GetNotification(), err
		case time.Since(began) >= timeout:
			return nil, ErrTimedOut
		}
	}
}

// Acknowledge takes notifications out of the mailbox, for good: their payloads can no longer be read. Repeating it changes nothing.
func (j *Job) Acknowledge(ctx context.Context, ids ...int64) error {
	return j.call(func() error {
		_, err := j.remote.Custom.Acknowledge(ctx, &wire.AcknowledgeRequest{JobId: j.name, Ids: ids})
		return err
	})
}

// Download writes the notification's payload, resuming after any break, and checks it against its hash.
// After an error, what was written must not be used. A final model that was deleted gives ErrNoModel.
func (n *Notification) Download(ctx context.Context, to io.Writer) error {
	if n.payload == nil {
		return nil
	}
	err := typed(n.job.remote.Download(ctx, n.job.name, n.payload, to))
	switch {
	case !errors.Is(err, ErrNotFound):
		return err
	case n.Kind == JobStopped:
		_, why := n.job.remote.FindModel(ctx, n.job.name)
		return cmp.Or(typed(why), err)
	}
	return &failure{fmt.Sprintf("notification %d is no longer in this account's mailbox; download a payload before acknowledging it", n.ID), []error{ErrNotFound}}
}

// Bytes is Download into memory.
func (n *Notification) Bytes(ctx context.Context) ([]byte, error) {
	var content bytes.Buffer
	if err := n.Download(ctx, &content); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}
