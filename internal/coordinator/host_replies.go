package coordinator

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// Reply implements fed.Host.
func (h *host) Reply(ctx context.Context, id fed.TaskID) (*fed.Reply, error) {
	const mostLosses = 3
	m := h.open[id]
	for losses := 1; ; losses++ {
		for m.isOut() {
			if err := h.wait(ctx); err != nil {
				return nil, err
			}
		}
		if m.failure != nil {
			return &fed.Reply{Failure: m.failure}, nil
		}
		reply, err := h.read(ctx, m)
		if reply != nil && reply.Failure != nil {
			h.timeline.fail(m)
		}
		if !blob.IsLost(err) {
			return reply, ofStorage(err)
		}
		if losses == mostLosses {
			return &fed.Reply{Failure: &fed.Failure{Reason: "its reply was incomplete or damaged at the coordinator, time after time"}}, nil
		}
		h.log.Warn("a reply is lost; asking for it again", "site", m.Site, "task", m.ID.String(), "cause", err)
		h.post.Withdraw = append(h.post.Withdraw, m.ticket)
		delete(h.byTicket, m.ticket)
		m = &mail{Task: m.Task, key: m.key, ticket: rand.Text()}
		h.open[id], h.byTicket[m.ticket] = m, m
		if err := h.send(ctx, m); err != nil {
			return nil, err
		}
		h.endIfLeft(m)
	}
}

func (h *host) read(ctx context.Context, m *mail) (*fed.Reply, error) {
	stored, err := h.store.Task(ctx, m.ticket)
	if err != nil {
		return nil, err
	}
	answer := &wire.ReplyRequest{}
	if err := proto.Unmarshal(stored.Reply, answer); err != nil {
		return nil, blob.ErrMismatch
	}
	if answer.Output == nil {
		return &fed.Reply{Failure: &fed.Failure{Reason: fault.Printable(answer.Failure), Input: answer.InputFault, TimedOut: answer.TimedOut}}, nil
	}
	reply, content := &fed.Reply{SavedState: answer.SavedState}, answer.Output.Content
	if content == nil {
		if content, err = blob.Read(ctx, h.blobs, storage.JobKey(h.id, answer.Output.Sha256, m.ticket), h.borrow); err != nil {
			return nil, err
		}
		reply.Lend(func() { h.spare = content })
	}
	if !m.Scores {
		h.receipts[m.ID] = receipt(m.Task, answer, len(content))
	}
	if reply.Output, err = fed.ParseMessage(content); err != nil {
		return &fed.Reply{Failure: &fed.Failure{Reason: "its reply is not usable: " + fault.Printable(err.Error())}}, nil
	}
	return reply, nil
}

func (h *host) borrow(size int64) (buffer []byte) {
	if buffer, h.spare = h.spare, nil; int64(cap(buffer)) < size {
		buffer = make([]byte, size, size+4096) // the next reply's header may be a little longer
	}
	return buffer[:size]
}
