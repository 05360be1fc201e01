package fed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Strategy is the coordinator's half of an algorithm: straight-line code that is
// run one Step at a time. Given the same state and the same answers from its
// Round, a Step must do the same again; after a crash that is how it is replayed.
type Strategy interface {
	Step(ctx context.Context, r *Round) (done bool, err error)
	// State points at all that the strategy carries from one Step to the next; see Message.
	State() any
}

// MaxAttempts is how often a round is tried while sites miss its deadline.
const MaxAttempts = 3

// Runtime runs one job. After any error it must be closed; opening another resumes the job.
type Runtime[S Strategy] struct {
	job         *job.Job
	host        Host
	store       Store
	newStrategy func() S

	strategy   S
	books      *books
	journal    *journal
	spareWords []int64
}

// Open starts a job, or resumes it from what the store holds.
func Open[S Strategy](ctx context.Context, j *job.Job, host Host, store Store, newStrategy func() S) (*Runtime[S], error) {
	last, entries, err := store.Load()
	if err != nil {
		return nil, err
	}
	rt := &Runtime[S]{job: j, host: host, store: store, newStrategy: newStrategy, books: newBooks()}
	if err := rt.rewind(ctx, last); err != nil {
		rt.Close()
		return nil, err
	}
	var used *Usage
	if rt.journal, used = openJournal(store, rt.books.Round, entries); used != nil {
		rt.books.Usage = *used
	}
	return rt, nil
}

// rewind returns to a checkpoint, or to the start, and submits again the tasks that were out then.
func (rt *Runtime[S]) rewind(ctx context.Context, last *Checkpoint) error {
	rt.Close()
	rt.strategy, rt.books = rt.newStrategy(), newBooks()
	if last == nil {
		return nil
	}
	books, err := last.restore(rt.strategy.State())
	if err != nil {
		return fmt.Errorf("reading the checkpoint: %w", err)
	}
	rt.books = books
	for _, id := range slices.SortedFunc(maps.Keys(books.open), TaskID.Compare) {
		if err := rt.host.Submit(ctx, books.open[id].Task); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the tasks that are still out.
func (rt *Runtime[S]) Close() {
	for id := range rt.books.open {
		rt.host.Forget(id)
	}
	clear(rt.books.open)
}

// Strategy returns the strategy as of the last commit.
func (rt *Runtime[S]) Strategy() S { return rt.strategy }

// Round is that of the next Step.
func (rt *Runtime[S]) Round() int { return rt.books.Round }

// Done reports whether the strategy has finished.
func (rt *Runtime[S]) Done() bool { return rt.books.Done }

// Step runs the strategy's next Step and commits it.
func (rt *Runtime[S]) Step(ctx context.Context) (Outcome, error) {
	for tries := 1; ; tries++ {
		r := &Round{Number: rt.books.Round, job: rt.job, host: rt.host, journal: rt.journal, books: rt.books, spareWords: &rt.spareWords}
		done, err := rt.strategy.Step(ctx, r)
		if err == nil {
			r.outcome.Round, r.outcome.Done = r.Number, done
			if !r.goesOn {
				r.Next()
			}
			rt.books.Round = r.Number
			return r.outcome, rt.commit(&r.outcome, r.accepted)
		}
		short, isShort := errors.AsType[*QuorumError](err)
		differs := errors.Is(err, errReplayDiffers)
		if !differs && !EndsAttempt(err) {
			return Outcome{}, err
		}
		// The attempt is closed even if it is the last, so that resuming does not replay its failures.
		used := rt.books.Usage
		if err := rt.journal.newAttempt(rt.books); err != nil {
			return Outcome{}, err
		}
		if isShort && short.hasLeavers() && !short.Final { // the next attempt is with other members, so it is a first try
			tries = 0
		}
		if !differs && (!isShort || tries >= MaxAttempts || !short.mayPass()) {
			return Outcome{}, err
		}
		last, err := rt.store.Last()
		if err == nil {
			err = rt.rewind(ctx, last)
		}
		if err != nil {
			return Outcome{}, err
		}
		rt.books.Usage = used
	}
}

// EndsAttempt reports whether a Step's error lies in its replies. The journal then says that a resumed job asks for them anew.
func EndsAttempt(err error) bool {
	_, isShort := errors.AsType[*QuorumError](err)
	return isShort || errors.Is(err, fault.ErrInput) || errors.Is(err, errSpoilt)
}

func (rt *Runtime[S]) commit(outcome *Outcome, accepted []TaskID) error {
	records := make([]json.RawMessage, len(outcome.Records))
	for i, record := range outcome.Records {
		var err error
		if records[i], err = json.Marshal(record); err != nil {
			return err
		}
	}
	b := rt.books
	raise(b.Turns, rt.journal.turns)
	b.Done, b.Records = outcome.Done, b.Records+len(records)
	if b.Done {
		rt.Close()
	}
	_, isSimulated := rt.host.(Foreseeing)
	checkpoint, err := b.checkpoint(rt.strategy.State(), isSimulated)
	if err != nil {
		return err
	}
	checkpoint.Accepted = accepted
	rt.journal = newJournal(rt.store, b.Round)
	return rt.store.Commit(checkpoint, records)
}
