package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// host is a fed.Host over the sites' mailboxes. Only its job's driver uses it.
//
// It gathers its writes, and posts them in one transaction when it is about to wait. So
// the journal is in the store before any task that depends on it, at one write per barrier.
type host struct {
	*driver
	*roster
	keeper    *keeper
	publisher *publisher
	timeline  *timeline
	answers   <-chan struct{}
	close     func()

	open     map[fed.TaskID]*mail
	byTicket map[string]*mail
	due      []*mail                      // in the order of their deadlines
	spent    map[string]*store.Task       // by key: in the store until the next commit, but not open
	receipts map[fed.TaskID]*ledger.Entry // of the replies that were read since the last commit
	events   []fed.Event
	post     store.Post
	wakes    []string // the sites that the post concerns
	cursor   int64
	attempt  int // the highest that a task has had
	sweepDue bool

	lookedAt time.Time // for sites that are offline
	origin   time.Time // of the job's clock
	spare    []byte    // for the next large reply
}

// mail is an open task.
type mail struct {
	*fed.Task
	key, ticket string
	listing     string // the hash of the one that its body names
	posted      time.Time
	span        *wire.Span // once it has ended
	deadline    time.Time
	offline     time.Time // since when its site has been, if the job waits for none that is
	answered    bool
	failure     *fed.Failure // if it has ended without an answer
}

func (m *mail) isOut() bool { return !m.answered && m.failure == nil }

func openHost(ctx context.Context, d *driver, stored *store.Job) (*host, error) {
	timeline, err := d.openTimeline(ctx)
	if err != nil {
		return nil, err
	}
	h := &host{
		driver: d, timeline: timeline, publisher: &publisher{driver: d, stored: map[string]bool{}}, origin: time.Now(),
		open: map[fed.TaskID]*mail{}, byTicket: map[string]*mail{}, spent: map[string]*store.Task{}, receipts: map[fed.TaskID]*ledger.Entry{},
	}
	h.keeper = &keeper{host: h, ctx: ctx, checkpoint: stored.Checkpoint}
	answers, stopAnswers := d.hub.listen(answersOf, d.id)
	changes, stopChanges := d.hub.listen(membersOf, d.id)
	h.answers, h.close = answers, func() {
		stopAnswers()
		stopChanges()
		h.saveTimeline(context.WithoutCancel(ctx), 0)
	}
	h.roster = &roster{of: d, founders: stored.Founders, changes: changes, missed: map[string]*absence{}}
	tasks, err := d.store.Tasks(ctx, d.id)
	for _, task := range tasks {
		h.spent[task.Key] = task
	}
	if err = cmp.Or(ofStorage(err), h.refresh(ctx)); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// Roster implements fed.Host.
func (h *host) Roster(ctx context.Context) ([]string, error) {
	select {
	case <-h.changes:
		if err := h.followMembers(ctx); err != nil {
			return nil, err
		}
	default:
	}
	return h.joined()
}

func (h *host) followMembers(ctx context.Context) error {
	before := h.members
	if err := h.refresh(ctx); err != nil {
		return err
	}
	for _, m := range h.due {
		h.endIfLeft(m)
	}
	for _, was := range before {
		if now := h.member(was.Site); was.State == wire.Joined && now != nil && now.State == wire.Left {
			if err := h.expel(ctx, was.Site); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *host) endIfLeft(m *mail) {
	if member := h.member(m.Site); m.isOut() && member != nil && member.State == wire.Left {
		m.failure = &fed.Failure{Reason: "it has left the job: " + member.Reason, Left: true}
		h.note(m, fed.Event{})
	}
}

// Submit implements fed.Host.
func (h *host) Submit(ctx context.Context, task *fed.Task) error {
	if h.open[task.ID] != nil {
		return nil
	}
	if time.Since(h.origin) < task.Sent { // the clock goes on from where the checkpoint or the journal has it
		h.origin = time.Now().Add(-task.Sent)
	}
	m := &mail{Task: task, key: task.ID.String() + " " + task.Hash(), ticket: rand.Text()}
	if kept := h.spent[m.key]; kept != nil { // its site may have done it, or be at it
		m.ticket, m.answered = kept.Ticket, kept.Answered
		delete(h.spent, m.key)
	}
	h.withdrawAttemptsBefore(task.ID.Attempt)
	h.open[task.ID], h.byTicket[m.ticket] = m, m
	if m.answered {
		h.note(m, fed.Event{})
		return nil
	}
	// A round that can do without a site does not wait for one that is known to be away. If it cannot after all, its next attempt does.
	if task.ID.Attempt == 0 && h.job.Members.Quorum < 1 && h.isAway(task.Site) {
		h.expire(m)
	}
	if h.endIfLeft(m); !m.isOut() {
		return nil
	}
	return h.send(ctx, m)
}

// withdrawAttemptsBefore frees the sites of tasks from before a restart that a new attempt has made void. They might never end by themselves.
func (h *host) withdrawAttemptsBefore(attempt int) {
	if attempt <= h.attempt {
		return
	}
	h.attempt = attempt
	for key, task := range h.spent {
		var id fed.TaskID
		if !task.Answered && id.UnmarshalText([]byte(key)) == nil && id.Attempt < attempt {
			h.post.Withdraw, h.wakes = append(h.post.Withdraw, task.Ticket), append(h.wakes, task.Site)
			delete(h.spent, key)
		}
	}
}

// send puts a task in its site's mailbox, with the whole of its time ahead of it.
func (h *host) send(ctx context.Context, m *mail) error {
	const spareReplyBytes = 512 << 20 // beyond what an input's size explains
	body, err := h.publisher.body(ctx, m.Task)
	if err != nil {
		return err
	}
	body.Ticket, body.MaxReplySize, m.listing = m.ticket, min(spareReplyBytes+4*body.Input.Size+m.ReplySize, wire.MaxBlobBytes), body.Listing.GetSha256()
	if m.AnySize {
		body.MaxReplySize = wire.MaxBlobBytes
	}
	content, err := proto.Marshal(body)
	if err != nil {
		return err
	}
	m.posted = time.Now()
	h.post.Tasks = append(h.post.Tasks, &store.Task{Ticket: m.ticket, Site: m.Site, Key: m.key, Posted: h.Now(), Body: content})
	m.deadline = time.Now().Add(max(0, time.Until(h.calm))).Add(m.Deadline - m.Sent)
	h.due, h.wakes = append(h.due, m), append(h.wakes, m.Site)
	return nil
}

func (h *host) note(m *mail, event fed.Event) {
	event.Task, event.Time = m.ID, time.Since(h.origin)
	h.events = append(h.events, event)
	switch {
	case m.answered:
		h.timeline.end(m, answered)
	case event.TimedOut:
		h.timeline.end(m, late)
	default:
		h.timeline.end(m, abandoned)
	}
}

// Next implements fed.Host.
func (h *host) Next(ctx context.Context) (fed.Event, error) {
	for len(h.events) == 0 {
		if err := h.wait(ctx); err != nil {
			return fed.Event{}, err
		}
	}
	event := h.events[0]
	h.events = h.events[1:]
	return event, ctx.Err()
}

// wait posts what has gathered, and takes in the next answers, leavers or time-outs.
func (h *host) wait(ctx context.Context) error {
	if len(h.wakes) > 0 {
		if err := h.flush(ctx); err != nil {
			return err
		}
	}
	if h.saveTimeline(ctx, timelineEvery); h.sweepDue { // now, while the sites work
		if err := h.sweepSpent(ctx); err != nil {
			return err
		}
	}
	if len(h.due) > 2*len(h.open) { // one slow task must not keep all later ones, and their inputs
		h.due = slices.DeleteFunc(h.due, func(m *mail) bool { return !m.isOut() })
	}
	for len(h.due) > 0 && !h.due[0].isOut() {
		h.due[0], h.due = nil, h.due[1:]
	}
	if len(h.due) == 0 {
		return errors.New("internal error: the job waits for a reply, but no task is out; please report it")
	}
	nap := min(max(0, time.Until(h.due[0].deadline)), time.Second)
	timer, wanted := time.NewTimer(nap), time.Now().Add(nap)
	defer timer.Stop()
	shards := h.wholeShards()
	select {
	case <-h.answers:
	case <-timer.C:
	case <-h.changes:
		return h.followMembers(ctx)
	case err := <-h.failures:
		return ofStorage(err)
	case <-shards.Done():
		return context.Cause(shards)
	case <-ctx.Done():
		return ctx.Err()
	}
	if overslept := time.Since(wanted); overslept > time.Second { // this process was paused, which is no fault of the sites'
		for _, m := range h.due {
			m.deadline = m.deadline.Add(overslept + wire.MaxRetryDelay)
		}
	}
	return h.takeAnswers(ctx)
}

func (h *host) takeAnswers(ctx context.Context) (err error) {
	var tickets []string
	now := time.Now()
	if tickets, h.cursor, err = h.store.Answers(ctx, h.id, h.cursor); err != nil {
		return ofStorage(err)
	}
	for _, ticket := range tickets {
		if m := h.byTicket[ticket]; m != nil && m.isOut() {
			m.answered = true
			h.meters.answered(m, now)
			delete(h.missed, m.Site)
			h.note(m, fed.Event{})
		}
	}
	for _, m := range h.due {
		if m.isOut() && m.deadline.After(now) {
			break
		}
		if m.isOut() {
			h.expire(m)
		}
	}
	if h.job.Strategy.IsAsynchronous() && now.Sub(h.lookedAt) >= time.Second && now.After(h.calm) {
		h.lookedAt = now
		h.expireOffline(now)
	}
	return nil
}

// flush posts what has gathered.
func (h *host) flush(ctx context.Context) error {
	h.post.Tasks = slices.DeleteFunc(h.post.Tasks, func(t *store.Task) bool { return h.byTicket[t.Ticket] == nil })
	h.post.Lease = h.lease
	if err := h.store.Post(ctx, h.id, &h.post); err != nil {
		return ofStorage(err)
	}
	// Withdrawing starts the order of answers anew, and a task that a restart has kept may have got one meanwhile.
	if len(h.post.Withdraw) > 0 || h.keeper.replaying {
		h.cursor = 0
		h.hub.wakeHere(answersOf, h.id)
	}
	for _, site := range h.wakes {
		h.hub.wake(mailboxOf, site)
	}
	h.post, h.wakes = store.Post{}, h.wakes[:0]
	return nil
}

// Forget implements fed.Host.
func (h *host) Forget(id fed.TaskID) {
	m := h.open[id]
	if m == nil {
		return
	}
	delete(h.open, id)
	delete(h.byTicket, m.ticket)
	if m.answered {
		h.spent[m.key] = &store.Task{Ticket: m.ticket, Answered: true}
		return
	}
	if m.isOut() {
		h.timeline.end(m, abandoned)
	}
	m.failure = &fed.Failure{}
	h.post.Withdraw, h.wakes = append(h.post.Withdraw, m.ticket), append(h.wakes, m.Site)
}

// sweepSpent deletes the blobs that neither the checkpoint nor a task needs any more.
func (h *host) sweepSpent(ctx context.Context) error {
	h.sweepDue = false
	published, tickets := h.publisher.keepOnly(h.open), map[string]bool{}
	for _, task := range h.spent {
		tickets[task.Ticket] = true
	}
	return ofStorage(h.storage.Sweep(ctx, h.id, h.lease, h.blobs.Recycle, func(key blob.Key) bool {
		switch key.Tag {
		case storage.PublishedTag:
			return published[key.Hash]
		case storage.KeptTag:
			return h.keeper.stored[key.Hash]
		}
		return key.Tag == storage.FromTag || h.byTicket[key.Tag] != nil || tickets[key.Tag]
	}))
}
