package coordinator

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// draftSlot and a draft's ticket make the slot for its payload.
const draftSlot = "draft-"

// sending is one message on its way into the mailboxes.
type sending struct {
	*wire.SendRequest
	sender   *store.Account
	topology string
	quota    Quota
	held     string // the ticket whose payload is known to be whole, and on disk

	id    int64  // once it is stored
	draft string // until then, the ticket of its draft
}

func checkMessage(m *wire.SendRequest, sender *store.Account) error {
	switch payload := m.Payload; {
	case !wire.IsHash(payload.GetSha256()) || payload.Size < 0 || payload.Content != nil || (payload.Size == 0) != (payload.Sha256 == wire.Hash(nil)):
		return fault.Input("a message names its payload by SHA-256 and size, also if it is empty, and does not carry it")
	case payload.Size > wire.MaxPayloadBytes:
		return tooLarge("the payload", payload.Size, wire.MaxPayloadBytes)
	case !ed25519.Verify(sender.Key, wire.MessageText(sender.Name, m), m.Signature):
		return fault.Input("the message is not signed by this account")
	}
	return m.Check()
}

// Send takes two passes over the store: the payload must be on disk before the rows that name it, and may not be waited for inside a transaction.
func (s customService) Send(ctx context.Context, request *wire.SendRequest) (*wire.SendResponse, error) {
	j, err := s.customJobOf(ctx, request.JobId, welcome)
	if err != nil {
		return nil, err
	}
	outline := &wire.CustomJob{}
	if err := cmp.Or(checkMessage(request, callerOf(ctx)), s.readPart(ctx, j.ID, outlinePart, outline)); err != nil {
		return nil, err
	}
	m := &sending{SendRequest: request, sender: callerOf(ctx), topology: outline.Topology, quota: s.Quota}
	for {
		if err := s.amend(ctx, j.ID, m.store); err != nil {
			return nil, err
		}
		if m.id > 0 {
			break
		}
		content, _, err := s.blobs.Open(ctx, storage.JobKey(j.ID, m.Payload.Sha256, m.draft))
		if errors.Is(err, blob.ErrNotFound) {
			return &wire.SendResponse{UploadSlot: draftSlot + m.draft}, nil
		} else if err != nil {
			return nil, err
		}
		m.held, _ = m.draft, content.Close()
	}
	if m.Final {
		s.Log.Info("the job is done", "job", j.ID)
		s.ended(ctx, j.ID)
	}
	return &wire.SendResponse{Id: m.id}, nil
}

// store appends and delivers the message or, while its payload is not held, only notes its draft.
func (m *sending) store(a *amendment) error {
	e := a.entry(ledger.Update, m.sender.Name)
	e.Subject, e.SHA256, e.Size, e.Call, e.Metadata, e.Signature = m.To, m.Payload.Sha256, m.Payload.Size, m.Call, m.Metadata, m.Signature
	route := m.fromMember
	if m.sender.Name == a.job.Owner {
		e.Kind, e.Key, route = map[bool]string{false: ledger.Model, true: ledger.Final}[m.Final], m.sender.Key, m.fromOwner
	} else if m.Final || m.To != "" {
		return notOwner(a.job)
	}
	if before, err := a.earlier(e); err != nil {
		return err
	} else if before != nil {
		m.id = before.ID
		return nil
	}
	recipients, err := route(a, e)
	if err != nil {
		return err
	}
	if e.Size > 0 {
		if err := m.noteDraft(a); err != nil || m.draft != m.held {
			return err
		}
		if err := a.DropDraft(m.draft); err != nil {
			return err
		}
	}
	defer func() { m.id = e.ID }()
	if m.Final {
		return a.finish(e, m.draft)
	}
	return a.post(e, m.draft, recipients)
}

// post appends a message, and delivers it to some members, or else to the owner.
func (a *amendment) post(e *ledger.Entry, ticket string, recipients []*store.Member) error {
	a.job.Round = max(a.job.Round, e.Round)
	if err := a.Append(e); err != nil {
		return err
	}
	if len(recipients) == 0 {
		return a.notify(e, ticket, a.job.Owner)
	}
	for _, recipient := range recipients {
		recipient.Round = e.Round
		if err := a.SetMember(recipient); err != nil {
			return err
		}
	}
	return a.notify(e, ticket, namesOf(recipients)...)
}

// fromOwner starts a round: with one member, all of a star, or the first of a ring.
func (m *sending) fromOwner(a *amendment, e *ledger.Entry) ([]*store.Member, error) {
	if m.Round != 0 {
		return nil, fault.Input("the coordinator counts the rounds; leave the round out of the owner's message")
	}
	if m.Final {
		return nil, nil
	}
	if e.Round++; m.To != "" {
		recipient, err := a.Member(m.To)
		if errors.Is(err, store.ErrNotFound) || err == nil && recipient.State != wire.Joined {
			err = notMember(a.job, m.To)
		}
		return []*store.Member{recipient}, err
	}
	members, err := a.Members()
	if members = present(members); err == nil && len(members) == 0 {
		err = refuse(connect.CodeFailedPrecondition, wire.NoMembers, "the job %s has no members to send to; wait for some to join", a.job.ID)
	}
	if err == nil && m.topology == wire.Ring {
		members = members[:1]
	}
	return members, err
}

// fromMember answers a round: to the next in a ring, if there is one.
func (m *sending) fromMember(a *amendment, e *ledger.Entry) ([]*store.Member, error) {
	sender, err := a.presentMember(m.sender.Name)
	if err != nil {
		return nil, err
	}
	if m.Round < 0 || int(m.Round) > a.job.Round {
		return nil, fault.Input("the message answers round %d, but the job is in round %d", m.Round, a.job.Round)
	}
	if e.Round = cmp.Or(int(m.Round), sender.Round); m.topology != wire.Ring {
		return nil, nil
	}
	members, err := a.Members()
	later := slices.DeleteFunc(present(members), func(other *store.Member) bool { return other.Joined <= sender.Joined })
	return later[:min(1, len(later))], err
}

// noteDraft gives the message a ticket, which stays the same from try to try, so that its upload resumes.
func (m *sending) noteDraft(a *amendment) error {
	before, err := a.Draft(m.sender.Name, m.Call)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if before != nil && before.Hash == m.Payload.Sha256 && before.Size == m.Payload.Size {
		m.draft = before.Ticket
		return nil
	}
	m.draft = rand.Text()
	pushedOut, err := a.SetDraft(&store.Draft{Ticket: m.draft, Sender: m.sender.Name, Call: m.Call, Hash: m.Payload.Sha256, Size: m.Payload.Size})
	if a.untidy = pushedOut || before != nil; err != nil {
		return err
	}
	return m.quota.checkPayloads(a)
}

func (s customService) Receive(ctx context.Context, request *wire.ReceiveRequest) (*wire.ReceiveResponse, error) {
	name, response := callerOf(ctx).Name, &wire.ReceiveResponse{}
	return response, s.longPoll(ctx, topic{lettersOf, mailboxName(request.JobId, name)}, request.Wait, func() (found bool, err error) {
		// Why nothing more can come is read first: the letter that says so is then in the mailbox.
		j, err := s.customJobOf(ctx, request.JobId, welcome)
		if err != nil {
			return false, err
		}
		var over error
		if name != j.Owner {
			m, err := s.store.Member(ctx, j.ID, name)
			over = checkMember(j, name, m, err)
		}
		if over == nil && j.State != wire.Running {
			over = hasStopped(j)
		}
		letter, err := s.store.NextLetter(ctx, j.ID, name, request.After)
		if errors.Is(err, store.ErrNotFound) {
			return false, over
		} else if err != nil {
			return false, err
		}
		e, err := s.entryAt(ctx, j.ID, letter.Entry)
		if err == nil {
			response.Notification = notificationOf(e)
		}
		return true, err
	})
}

func notificationOf(e *ledger.Entry) *wire.Notification {
	n := &wire.Notification{Id: e.ID, Sender: e.Origin, Round: int32(e.Round), Time: timestamppb.New(e.Time), Metadata: e.Metadata, State: e.State}
	if e.Size > 0 {
		n.Payload = &wire.Blob{Sha256: e.SHA256, Size: e.Size}
	}
	switch {
	case e.Kind == ledger.Model:
		n.Kind = wire.RoundStarted
	case e.Kind == ledger.Update:
		n.Kind = wire.MemberUpdated
	case e.Kind != ledger.Member:
		n.Kind, n.State = wire.JobStopped, cmp.Or(e.State, wire.Done)
	case e.State == wire.Joined:
		n.Kind, n.State = wire.MemberJoined, ""
	default:
		n.Kind, n.Sender = wire.MemberLeft, e.Subject
	}
	return n
}

func (s customService) Acknowledge(ctx context.Context, request *wire.AcknowledgeRequest) (*wire.AcknowledgeResponse, error) {
	const most = 20_000
	j, err := s.customJobOf(ctx, request.JobId, former)
	if err != nil {
		return nil, err
	}
	if len(request.Ids) > most {
		return nil, fault.Input("one call acknowledges at most %d notifications", most)
	}
	freed, err := s.store.Acknowledge(ctx, j.ID, callerOf(ctx).Name, request.Ids)
	var keys []blob.Key
	for _, letter := range freed {
		keys = append(keys, storage.JobKey(j.ID, letter.Hash, letter.Ticket))
	}
	if err := s.storage.Discard(ctx, keys...); err != nil {
		s.Log.Warn("a payload is left over for now", "job", j.ID, "cause", err)
	}
	return &wire.AcknowledgeResponse{}, err
}
