package site

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

// send logs a reply and delivers it.
func (w *worker) send(ctx context.Context, task *wire.Task, reply *fed.Reply) (outcome string, err error) {
	request, entry := &wire.ReplyRequest{Ticket: task.Ticket}, Sent{Task: task.Id, Op: task.Op}
	if reply.Failure != nil {
		request.Failure, request.InputFault, request.TimedOut = sendable(reply.Failure.Reason), reply.Failure.Input, reply.Failure.TimedOut
		entry.Reason = request.Failure
		w.log.Error("a task has failed", "task", task.Id, "op", task.Op, "reason", request.Failure)
		_ = w.sent.add(entry) // on a full disk, this is how the job's owner learns of it
	} else {
		// The operator may have left the job, or changed the data, while the task ran.
		if _, refused, err := w.permit(); err != nil {
			return taskInterrupted, err
		} else if refused != nil {
			return w.send(ctx, task, refused)
		}
		request.Output, request.SavedState = wire.Carrying(reply.Output), reply.SavedState
		if entry.Bytes, entry.SHA256 = request.Output.Size, request.Output.Sha256; len(reply.Output.Fields()) <= mostFieldBytes {
			entry.Fields, entry.Counts = []byte(reply.Output.Fields()), reply.Output.Counts(mostCounts)
		}
		if err := unwritable(w.sent.add(entry)); err != nil {
			return w.send(ctx, task, failure(err))
		}
	}
	if request.Output != nil && request.Output.Content == nil {
		if err = w.client.Upload(ctx, task.Ticket, request.Output, reply.Output.Reader); remote.HasCode(err, connect.CodeResourceExhausted) {
			return w.send(ctx, task, failure(err))
		}
	}
	if err == nil {
		request.Signature = w.client.Sign(wire.ReplyText(w.name, task, request))
		// A reply that is taken withdraws its task. Were that to cut the call off, it would cost the connection.
		answering, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })()
		_, err = w.client.Sites.Reply(answering, request)
	}
	switch {
	case remote.HasCode(err, connect.CodeNotFound): // the job has gone on without it
		return taskInterrupted, nil
	case err != nil:
		return taskInterrupted, err
	case reply.Failure != nil:
		return taskFailed, nil
	}
	return taskAnswered, nil
}
