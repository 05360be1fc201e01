package shard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/model/sparse"
)

const (
	maxOutputs    = data.MaxClasses
	maxPartitions = 1024
)

// Shard is one job's shard. It is safe for concurrent use, and the zero value holds nothing.
type Shard struct {
	Threads int // that one large message may use

	held       atomic.Pointer[generation]
	commanding sync.Mutex // a repeat may overlap the first
}

// generation is all that a shard holds from one Open to the next.
type generation struct {
	*Spec
	number   uint64
	threads  int
	first    int // partition
	stretch  atomic.Pointer[stretch]
	up, down atomic.Int64

	mutex  sync.RWMutex
	tables []*sparse.Table
}

func (s *Shard) at(number uint64) (*generation, error) {
	if g := s.held.Load(); g != nil && g.number == number {
		return g, nil
	}
	return nil, ErrStale
}

// Generation is the one that the shard holds, or 0.
func (s *Shard) Generation() uint64 {
	if g := s.held.Load(); g != nil {
		return g.number
	}
	return 0
}

// Close drops what the shard holds.
func (s *Shard) Close() { s.replace(nil) }

func (s *Shard) replace(next *generation) {
	if before := s.held.Swap(next); before != nil {
		before.stretch.Load().end(ErrStale)
	}
}

// Do implements Control.
func (s *Shard) Do(_ context.Context, c *Command) (*Answer, error) {
	s.commanding.Lock()
	defer s.commanding.Unlock()
	g, err := s.at(c.Generation)
	if err != nil && c.Open != nil {
		if g, err = open(c.Generation, c.Open, s.Threads); err == nil {
			s.replace(g)
		}
	}
	if err != nil {
		return nil, err
	}
	answer, current := &Answer{}, g.stretch.Load()
	switch {
	case c.Stretch != 0 && c.Stretch < current.Number:
	case c.Restore != nil:
		err = g.restore(c.Restore)
	case c.Begin != nil && c.Begin.Number > current.Number:
		g.stretch.Swap(newStretch(g, c.Begin)).end(errOver)
	case c.Dismiss != "":
		current.dismiss(c.Dismiss, false)
	case c.Expel != "":
		current.dismiss(c.Expel, true)
	case c.Report:
		answer.Report = current.end(errOver)
	case c.Save != nil:
		answer.State, err = g.save(c.Save.Number)
	}
	answer.Traffic = Traffic{g.up.Load(), g.down.Load()}
	return answer, err
}

func open(number uint64, spec *Spec, threads int) (*generation, error) {
	if spec.Shard < 0 || spec.Shard >= spec.Shards || spec.Shards > spec.Partitions || spec.Partitions > maxPartitions ||
		spec.Rule.Outputs < 1 || spec.Rule.Outputs > maxOutputs {
		return nil, fmt.Errorf("%w: its layout or outputs are out of range", ErrMalformed)
	}
	g := &generation{Spec: spec, number: number, threads: max(1, threads), first: spec.First(spec.Shard)}
	for range spec.First(spec.Shard+1) - g.first {
		g.tables = append(g.tables, sparse.NewTable(&spec.Rule))
	}
	g.stretch.Store(newStretch(g, &Stretch{Number: -1}))
	return g, nil
}

var errNotHeld = errors.New("the shard does not hold that partition")

func (g *generation) holds(partition int) bool {
	return partition >= g.first && partition < g.first+len(g.tables)
}

func (g *generation) restore(p *Partition) error {
	if !g.holds(p.Number) || p.State == nil {
		return errNotHeld
	}
	if err := p.State.Check(&g.Rule); err != nil {
		return err
	}
	table := p.State.Table(&g.Rule)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.stretch.Load().Number < 0 { // else it is a repeat that has come late
		g.tables[p.Number-g.first] = table
	}
	return nil
}

func (g *generation) save(partition int) (*sparse.State, error) {
	if !g.holds(partition) {
		return nil, errNotHeld
	}
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	return g.tables[partition-g.first].State(), nil
}

// Self is the reader that scores a simulation's central rows. No site can have this name.
const Self = ""

// Send is Link.Send, for a worker that the caller has identified.
func (s *Shard) Send(worker string, m *Message) Pending {
	g, err := s.at(m.Generation)
	if err == nil {
		err = g.check(m)
	}
	if err != nil {
		return failed(err)
	}
	current := g.stretch.Load()
	if m.Kind != Read {
		return current.take(worker, m)
	}
	if worker != Self && !current.isReader(worker) {
		return failed(errors.New("the site is not among those that score this job"))
	}
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	reply := g.read(m.Keys)
	g.count(m, reply)
	return ready(reply)
}

func failed(err error) Pending { return func(context.Context) (*Reply, error) { return nil, err } }

func ready(reply *Reply) Pending { return func(context.Context) (*Reply, error) { return reply, nil } }

func (g *generation) count(m *Message, reply *Reply) {
	g.up.Add(m.Size())
	g.down.Add(reply.Size())
}

// ErrDiverged means that a gradient or a loss is so large that a step with it would overflow.
var ErrDiverged = errors.New("training diverged")

// CheckPush refuses numbers that would damage the model.
func CheckPush(loss float64, gradient sparse.Vector) error {
	const largest = 1e15 // its square is far from overflowing
	var size uint32      // without its sign, a float's bits are in its order, and a NaN's above all
	for _, values := range [][]float32{gradient.Bias, gradient.Values} {
		for _, value := range values {
			size = max(size, math.Float32bits(value)&^(1<<31))
		}
	}
	if isSound := loss >= 0 && loss <= largest && size <= math.Float32bits(largest); !isSound {
		return ErrDiverged
	}
	return nil
}

func (g *generation) check(m *Message) error {
	keys := m.Keys
	switch {
	case m.Kind > Read, len(keys)*g.Rule.Outputs > MaxValues:
		return fmt.Errorf("%w: it is of an unknown kind, or past the limit of %d values", ErrMalformed, MaxValues)
	case !sparse.Ascending(keys),
		len(keys) > 0 && (!g.holds(sparse.PartitionOf(keys[0], g.Partitions)) || !g.holds(sparse.PartitionOf(keys[len(keys)-1], g.Partitions))):
		return fmt.Errorf("%w: its keys are out of order, or not this shard's", ErrMalformed)
	case g.Highest < 1<<32-1 && slices.ContainsFunc(keys, func(key uint32) bool { return sparse.Index(key) > g.Highest }):
		return fmt.Errorf("%w: it has an index past data.width", ErrMalformed)
	}
	return CheckPush(m.Loss, m.Gradient)
}
