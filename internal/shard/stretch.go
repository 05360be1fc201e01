package shard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/consort-fl/consort/internal/job"
)

var (
	errOver      = errors.New("the job has gone on without the rest of its batches")
	errDismissed = errors.New("it was silent for so long that the others went on without it")
)

// stretch puts the workers' messages in order. One goroutine at a time applies them.
type stretch struct {
	*Stretch
	of    *generation
	depth int
	began time.Time

	mutex    sync.Mutex
	idle     sync.Cond // of applying
	applying bool
	ended    error
	workers  []*worker
	byName   map[string]*worker
	readers  map[string]bool
	report   Report
	now      float64 // virtual
	timer    *time.Timer
}

// worker is one worker's messages.
type worker struct {
	Worker
	position int32
	done     int // messages applied
	// recent holds, by number modulo its length, the messages that wait and the last that were applied.
	// A restarted worker goes back to the shard that is furthest behind, and asks the others for those again.
	recent    []*exchange
	dismissed bool // its later messages are refused
	gone      bool // and nobody waits for them
	heard     time.Time
	clock     float64 // virtual: when it sent its last message
}

// exchange is a message and its reply.
type exchange struct {
	*Message
	reply    *Reply
	pulled   located
	err      error
	answered chan struct{}
	arrived  time.Time
	clock    float64 // virtual: when it was answered
}

func (e *exchange) wait(ctx context.Context) (*Reply, error) {
	select {
	case <-e.answered:
		return e.reply, e.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func newStretch(g *generation, spec *Stretch) *stretch {
	s := &stretch{Stretch: spec, of: g, depth: Depth(g.Consistency), began: time.Now(), byName: map[string]*worker{}, readers: map[string]bool{}}
	s.idle.L, s.report.Threads = &s.mutex, g.threads
	for i, given := range spec.Workers {
		w := &worker{Worker: given, position: int32(i), recent: make([]*exchange, 3*s.depth), heard: s.began}
		s.workers, s.byName[w.Name] = append(s.workers, w), w
	}
	for _, name := range spec.Readers {
		s.readers[name] = true
	}
	return s
}

// at returns a message that the worker has sent lately, or nil.
func (w *worker) at(number int) *exchange {
	if e := w.recent[number%len(w.recent)]; e != nil && int(e.Number) == number {
		return e
	}
	return nil
}

// waits reports whether the worker's next message has come.
func (w *worker) waits() bool { return w.at(w.done) != nil }

func (s *stretch) isReader(name string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.readers[name]
}

func (s *stretch) take(name string, m *Message) Pending {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	w, number := s.byName[name], int(m.Number)
	switch {
	case w == nil || m.Stretch != s.Number:
		return failed(errOver)
	case s.ended != nil:
		return failed(s.ended)
	case w.dismissed:
		return failed(errDismissed)
	}
	if w.heard = time.Now(); m.Kind == Resume {
		return ready(&Reply{Done: uint32(w.done)})
	}
	if earlier := w.at(number); earlier != nil {
		return earlier.wait
	}
	if err := s.check(w, m); err != nil {
		return failed(fmt.Errorf("%w: %w", ErrMalformed, err))
	}
	e := &exchange{Message: m, answered: make(chan struct{}), arrived: w.heard}
	w.recent[number%len(w.recent)] = e
	s.wake()
	return e.wait
}

func (s *stretch) check(w *worker, m *Message) error {
	number, outputs := int(m.Number), s.of.Rule.Outputs
	switch {
	case number < w.done || number >= min(w.done, w.Batches)+s.depth || number >= w.Batches && len(m.Keys) > 0:
		return errors.New("it is out of turn")
	case number < s.depth:
		return nil
	case len(m.Gradient.Bias) != outputs || len(m.Gradient.Values) != outputs*len(w.at(number-s.depth).Keys):
		return errors.New("its gradient does not fit the keys that were pulled")
	case m.Rows < 1 || int(m.Rows) > w.BatchRows:
		return errors.New("its row count is out of range")
	}
	return nil
}

// dismiss refuses a worker's later messages. Those that it has sent still count, so the result does not hang on a race.
func (s *stretch) dismiss(name string, expel bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if w := s.byName[name]; w != nil {
		w.dismissed = true
	}
	if expel {
		delete(s.readers, name)
	}
	s.wake()
}

// end refuses all further training, and returns once the tables stand still.
func (s *stretch) end(cause error) *Report {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended == nil {
		s.ended = cause
	}
	for s.applying {
		s.idle.Wait()
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	for _, w := range s.workers {
		for _, e := range w.recent {
			if e != nil && e.reply == nil && e.err == nil {
				e.err = s.ended
				close(e.answered)
			}
		}
		clear(w.recent)
	}
	return &s.report
}

// The methods below need the mutex.

func (s *stretch) wake() {
	if s.applying || s.ended != nil {
		return
	}
	if next := s.next(); next != nil {
		s.applying = true
		go s.applyAll(next)
	} else if s.Patience > 0 && s.timer == nil {
		s.timer = time.AfterFunc(s.Patience/8, s.dismissSilent)
	}
}

func (s *stretch) applyAll(next []*worker) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ; next != nil && s.ended == nil; next = s.next() {
		s.apply(next)
	}
	s.applying = false
	s.idle.Broadcast()
	s.wake()
}

// pushed counts a worker's batches that have been applied.
func (s *stretch) pushed(w *worker) int { return max(0, w.done-s.depth) }

// active returns the workers that have batches left, and how many the slowest has pushed.
func (s *stretch) active() (active []*worker, slowest int) {
	// In virtual order a worker goes at its turn. Else who may lead it would hang on when it was dismissed.
	goesAtTurn := s.Virtual && s.of.Consistency == job.Bounded
	slowest = math.MaxInt
	for _, w := range s.workers {
		if w.dismissed && !w.waits() && !goesAtTurn {
			w.gone = true
		}
		if s.pushed(w) < w.Batches && !w.gone {
			active, slowest = append(active, w), min(slowest, s.pushed(w))
		}
	}
	return active, slowest
}

// next returns the workers whose next messages make the next step, or nil if that must wait.
func (s *stretch) next() []*worker {
	active, slowest := s.active()
	var chosen *worker
	allWait := true
	for _, w := range active {
		allWait = allWait && w.waits()
		switch pushes := w.done >= s.depth; {
		case pushes && s.of.Consistency == job.Sync:
		case pushes && s.of.Consistency == job.Bounded && s.pushed(w)-slowest >= s.of.MaxLead:
		case !s.Virtual && !w.waits():
		case chosen == nil || s.precedes(w, chosen):
			chosen = w
		}
	}
	switch {
	case chosen != nil && chosen.waits():
		return []*worker{chosen}
	case chosen != nil && chosen.dismissed:
		chosen.gone = true
		return s.next()
	case chosen == nil && allWait:
		return active
	}
	return nil
}

func (s *stretch) precedes(a, b *worker) bool {
	if first, second := s.sendsAt(a), s.sendsAt(b); first != second {
		return first < second
	}
	return a.done < b.done
}

// sendsAt is the virtual time of a worker's next message: it computes a batch once it has its weights and is free.
func (s *stretch) sendsAt(w *worker) float64 {
	if w.done < s.depth {
		return 0
	}
	return max(w.clock, w.at(w.done-s.depth).clock) + w.Pace
}

// apply takes one step with the workers' gradients, and then answers their pulls. It lets go of the mutex meanwhile.
func (s *stretch) apply(workers []*worker) {
	exchanges, pushes, rows := make([]*exchange, len(workers)), []push(nil), 0
	for i, w := range workers {
		e := w.at(w.done)
		if exchanges[i] = e; w.done >= s.depth {
			pushes, rows = append(pushes, push{w.at(w.done - s.depth).pulled, e.Gradient}), rows+int(e.Rows)
		}
	}
	g := s.of
	s.mutex.Unlock()
	g.mutex.Lock()
	replies := g.step(pushes, rows, s.Rate, exchanges)
	step := g.tables[0].Steps
	g.mutex.Unlock()
	s.mutex.Lock()

	now, r := time.Now(), &s.report
	for i, w := range workers {
		e := exchanges[i]
		if w.clock = s.sendsAt(w); pushes != nil {
			r.Steps, r.Workers, r.Rows = append(r.Steps, step), append(r.Workers, w.position), append(r.Rows, int32(e.Rows))
			r.Losses, r.Seconds = append(r.Losses, e.Loss), append(r.Seconds, now.Sub(s.began).Seconds())
		}
		s.now = max(s.now, w.clock)
		w.done, w.heard = w.done+1, now
		e.Message, e.reply, e.clock = &Message{Header: e.Header, Keys: e.Keys}, replies[i], s.now
		close(e.answered)
	}
}

// dismissSilent frees the workers that wait for one that may be dead. They must have waited a while:
// workers that another shard has held up are silent here too, and do not all come back at one instant.
func (s *stretch) dismissSilent() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	active, slowest := s.active()
	isHeldUp := func(w *worker) bool { return w.waits() && time.Since(w.at(w.done).arrived) >= s.Patience/4 }
	if !s.applying && slices.ContainsFunc(active, isHeldUp) {
		for _, w := range active {
			if !w.waits() && s.pushed(w) == slowest && time.Since(w.heard) > s.Patience {
				w.dismissed = true
			}
		}
	}
	s.timer = nil
	s.wake()
}
