package stream

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"

	"github.com/consort-fl/consort/internal/data/libsvm"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/seed"
	"github.com/consort-fl/consort/internal/tensor"
)

// Order says how rows are mixed and batched.
type Order struct {
	BatchRows   int
	BufferBytes int // of parsed rows, at 8 for each index and its value
	Random      func(epoch int, purpose string) *rand.Rand
}

// Batches is an endless run of epochs. Each shuffles the blocks, fills a buffer with the
// next few, and shuffles the buffer's rows. A batch depends on its number alone.
type Batches struct {
	Order
	selection Selection
	rows      int64

	ctx     context.Context // outlasts a caller's, so that reading ahead can
	stop    context.CancelFunc
	loaders [4]loader // for a remote source, mostly waiting

	plan           *epochPlan
	current, ahead *buffer
}

// epochPlan is an epoch's blocks, in order and by buffer.
type epochPlan struct {
	epoch   int
	buffers []Selection
	ends    []int64 // in rows
}

// buffer is some loaded blocks, and their rows in a random order.
type buffer struct {
	epoch, number int
	loaded        chan struct{}
	err           error
	spare         []libsvm.Rows
	blocks        []*libsvm.Rows
	rows          []rowAt
}

type rowAt struct {
	label             float64
	block, start, end uint32
}

// Batches begins to read a selection that has rows. Close must follow.
func (s Selection) Batches(order Order) *Batches {
	b := &Batches{Order: order, selection: s, rows: int64(s.Len()), current: &buffer{}, ahead: &buffer{}}
	b.ctx, b.stop = context.WithCancel(context.Background())
	return b
}

// Close ends the reading.
func (b *Batches) Close() error {
	b.stop()
	for _, buffer := range []*buffer{b.current, b.ahead} {
		if buffer.loaded != nil {
			<-buffer.loaded
		}
	}
	b.loaders[0].close()
	return nil
}

// PerEpoch is the number of batches in an epoch. The last may be short.
func PerEpoch(rows int64, batchRows int) int64 { return divideUp(rows, int64(batchRows)) }

func divideUp(a, b int64) int64 { return (a-1)/b + 1 }

// Read replaces dst by a batch. It is quickest when each follows the last.
func (b *Batches) Read(ctx context.Context, number int64, dst *libsvm.Rows) error {
	perEpoch := PerEpoch(b.rows, b.BatchRows)
	epoch, from := int(number/perEpoch), number%perEpoch*int64(b.BatchRows)
	dst.Reset()
	for to := from + min(int64(b.BatchRows), b.rows-from); from < to; {
		plan := b.planOf(epoch)
		at := sort.Search(len(plan.ends), func(i int) bool { return plan.ends[i] > from })
		if err := b.turnTo(ctx, plan, at); err != nil {
			return err
		}
		rows := b.current.rows[int64(len(b.current.rows))-(plan.ends[at]-from):]
		rows = rows[:min(int64(len(rows)), to-from)]
		b.current.copy(dst, rows)
		from += int64(len(rows))
	}
	return nil
}

func (b *Batches) planOf(epoch int) *epochPlan {
	if b.plan == nil || b.plan.epoch != epoch {
		b.plan = b.newPlan(epoch)
	}
	return b.plan
}

func (b *Batches) newPlan(epoch int) *epochPlan {
	var runs []Selection // each is read in order
	for i, p := range b.selection {
		if i == 0 || !p.follows(b.selection[i-1].block) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], p)
	}
	seed.Shuffle(b.Random(epoch, "blocks"), runs)
	// The buffers are equal, or an epoch could end on a block or two of one label.
	const bytesPerIndex = 8
	total := b.selection.Size()
	share := divideUp(total, divideUp(total*bytesPerIndex, int64(max(1, b.BufferBytes))))
	plan, size, full, rows := &epochPlan{epoch: epoch}, int64(0), int64(0), int64(0)
	for _, p := range slices.Concat(runs...) {
		if size >= full {
			plan.buffers, plan.ends, full = append(plan.buffers, nil), append(plan.ends, 0), (size/share+1)*share
		}
		last := len(plan.ends) - 1
		size, rows = size+int64(p.size), rows+int64(p.picked)
		plan.buffers[last], plan.ends[last] = append(plan.buffers[last], p), rows
	}
	return plan
}

func (f *buffer) is(epoch, number int) bool {
	return f.loaded != nil && f.epoch == epoch && f.number == number
}

// turnTo makes a buffer the current one, and starts on the next. Only one loads at a time.
func (b *Batches) turnTo(ctx context.Context, plan *epochPlan, number int) error {
	for !b.current.is(plan.epoch, number) {
		if b.ahead.loaded == nil {
			b.begin(plan, number)
		}
		select {
		case <-b.ahead.loaded:
		case <-ctx.Done():
			return ctx.Err()
		}
		isWanted, err := b.ahead.is(plan.epoch, number), b.ahead.err
		if isWanted && err == nil {
			b.current, b.ahead = b.ahead, b.current
			if next := number + 1; next < len(plan.buffers) {
				b.begin(plan, next)
			} else {
				b.begin(b.newPlan(plan.epoch+1), 0)
			}
		} else if b.ahead.loaded = nil; isWanted {
			return err
		}
	}
	return nil
}

func (b *Batches) begin(plan *epochPlan, number int) {
	f := b.ahead
	f.epoch, f.number, f.loaded = plan.epoch, number, make(chan struct{})
	go func() {
		defer close(f.loaded)
		f.err = b.fill(f, plan.buffers[number])
	}()
}

func (b *Batches) fill(f *buffer, picks Selection) error {
	threads, errs := len(b.loaders), make([]error, len(picks))
	if slices.ContainsFunc(picks, func(p pick) bool { return !p.seeks() }) {
		threads = 1
	}
	f.spare, f.blocks, f.rows = tensor.Sized(f.spare, len(picks)), tensor.Sized(f.blocks, len(picks)), f.rows[:0]
	parallel.For(threads, len(picks), func(worker, i int) {
		if i == 0 || threads > 1 || errs[i-1] == nil {
			f.blocks[i], errs[i] = b.loaders[worker].load(b.ctx, picks[i].block, &f.spare[i])
		} else {
			errs[i] = errs[i-1]
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for i, rows := range f.blocks {
		picks[i].each(rows, func(row int) {
			indices, _ := rows.Row(row)
			f.rows = append(f.rows, rowAt{rows.Labels[row], uint32(i), rows.Ends[row] - uint32(len(indices)), rows.Ends[row]})
		})
	}
	seed.Shuffle(b.Random(f.epoch, fmt.Sprint("buffer ", f.number)), f.rows)
	return nil
}

func (f *buffer) copy(dst *libsvm.Rows, rows []rowAt) {
	const atOnce, perCacheLine = 32, 16
	for rows := range slices.Chunk(rows, atOnce) {
		var seen uint32 // shuffled rows all miss the cache, and this tight loop has the misses overlap
		for _, row := range rows {
			for at, indices := row.start, f.blocks[row.block].Indices; at < row.end; at += perCacheLine {
				seen |= indices[at]
			}
		}
		runtime.KeepAlive(seen)
		for _, row := range rows {
			block, values := f.blocks[row.block], []float32(nil)
			if len(block.Values) > 0 {
				values = block.Values[row.start:row.end]
			}
			dst.Add(row.label, block.Indices[row.start:row.end], values)
		}
	}
}
