// Package sim runs a job in one process, on a virtual clock, with the same runtime, strategies and ops as a real federation.
package sim

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy"
)

// MostThreads bounds Options.Threads.
const MostThreads = 4096

// UsualProcesses is the most that run a trainer by default. Each may hold a model, on one GPU.
const UsualProcesses = 4

// Options say where and how a job is simulated.
type Options struct {
	Out         string // the run folder
	Resume      bool   // go on with the run in Out, if there is one
	Overwrite   bool   // replace it
	Threads     int    // 0: every core
	TensorBoard bool   // also write its events
	Tables      *Tables
	Trainers    map[string][]string // commands, by name
	// Watch, if set, is given each Resumed, run.Start, run.Partway, fed.Warning and run.Record, once its round is committed;
	// and a trainer's Printed lines and warnings at once. It is given one at a time.
	Watch func(notice any)

	processes int // of a trainer
	vault     fed.Vault
}

// Resumed tells that a run goes on after a round that it had finished before.
type Resumed struct {
	Round    int
	Finished bool // there is nothing left to do
}

// ErrInterrupted means that the context ended a run, and that it can be resumed.
var ErrInterrupted = errors.New("the run was interrupted")

// Run simulates a job and writes its run folder.
func Run(ctx context.Context, j *job.Job, o Options) (*run.Result, error) {
	board, watch := &run.Board{Dir: o.Out}, o.Watch
	if o.TensorBoard {
		o.Watch = func(notice any) {
			if record, ok := notice.(run.Record); ok {
				board.Add(&record)
			}
			if watch != nil {
				watch(notice)
			}
		}
	}
	result, err := runIn(ctx, j, o)
	if err == nil && o.TensorBoard {
		err = board.Finish()
	}
	return result, err
}

// settle checks the options, and fills in their defaults.
func (o *Options) settle() error {
	if o.Resume && o.Overwrite {
		return fault.Input("--resume keeps a run and --overwrite replaces it; give one of them")
	}
	if o.processes = o.Threads; o.Threads <= 0 {
		o.Threads, o.processes = runtime.GOMAXPROCS(0), min(runtime.GOMAXPROCS(0), UsualProcesses)
	}
	var turn sync.Mutex
	watch := o.Watch
	o.Watch = func(notice any) {
		if turn.Lock(); watch != nil {
			watch(notice)
		}
		turn.Unlock()
	}
	return nil
}

func runIn(ctx context.Context, j *job.Job, o Options) (result *run.Result, err error) {
	if err := o.settle(); err != nil {
		return nil, err
	}
	folder, err := openFolder(j, o)
	if err != nil {
		return nil, err
	}
	defer func() {
		if closeErr := folder.close(); closeErr != nil && (err == nil || errors.Is(err, ErrInterrupted)) {
			result, err = nil, closeErr
		}
	}()
	// The files are hashed while they are loaded.
	hashing, stop := context.WithCancel(ctx)
	folder.currentInputs = sync.OnceValues(func() (*inputs, error) { return inputsOf(hashing, j) })
	var hasher sync.WaitGroup
	hasher.Go(func() { _, _ = folder.currentInputs() })
	defer hasher.Wait()
	defer stop()
	f, err := o.Tables.Federation(ctx, j)
	if err != nil && ctx.Err() != nil {
		return nil, errors.Join(ErrInterrupted, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	if o.Resume {
		if result, err = folder.checkResume(ctx, f, o.Watch); result != nil || err != nil {
			return result, err
		}
	}
	result, err = f.run(ctx, folder, o)
	if err != nil && ctx.Err() != nil {
		return nil, errors.Join(ErrInterrupted, ctx.Err())
	}
	if err != nil {
		return nil, err
	}
	return result, folder.finish(strategy.Settled(f.Job, result), result)
}

func (f *Federation) run(ctx context.Context, folder *folder, o Options) (*run.Result, error) {
	keepSecret := func() error { return nil }
	if f.Job.Privacy != (job.Privacy{}) {
		v, err := folder.store.openVault()
		if err != nil {
			return nil, err
		}
		o.vault, keepSecret = v, func() error { return folder.store.keepSecret(v) }
	}
	return f.drive(ctx, folder.store, o, func(current *strategy.Job) {
		folder.store.begin = func() error {
			schema := current.Schema()
			if err := folder.begin(f.settled(schema.Rules.Label, schema.Task())); err != nil {
				return err
			}
			return keepSecret()
		}
	})
}

type keeper interface {
	fed.Store
	fed.States
}

// drive runs the job to its end. It calls made with each strategy that the runtime starts from.
func (f *Federation) drive(ctx context.Context, store keeper, o Options, made func(*strategy.Job)) (_ *run.Result, err error) {
	workers := o.Threads
	if f.Job.HasTrainer() {
		if f.trainer, err = f.openTrainer(&o); err != nil {
			return nil, err
		}
		workers = 2 * f.trainer.Size // some wait for the process that their site always meets
	}
	shards := f.Shards(o.Threads)
	executor := &fed.Executor{Job: f.Job, Ops: strategy.OpsOf(f.Job, shards.Dial), States: store, Vault: o.vault, Threads: o.Threads, Open: f.Open, Trainer: f.trainer}
	host := NewHost(executor, f.Roster, shards.Conditions, workers)
	defer host.Close()
	rt, err := fed.Open(ctx, f.Job, host, store, func() *strategy.Job {
		current := f.Strategy(o.Threads, shards)
		made(current)
		return current
	})
	if err != nil {
		return nil, err
	}
	defer rt.Close()
	if rt.Round() > 0 {
		o.Watch(Resumed{Round: rt.Round() - 1})
	}
	for !rt.Done() {
		outcome, err := rt.Step(ctx)
		if err != nil {
			return nil, err
		}
		for _, notice := range append(outcome.Records, outcome.Notices...) {
			o.Watch(notice)
		}
	}
	return rt.Strategy().Result(rt)
}

// runAside runs the federation's job for its result alone. The folder only keeps the sites' state out of memory.
func (f *Federation) runAside(ctx context.Context, threads int) (result *run.Result, err error) {
	o := Options{Threads: threads}
	if o.Out, err = os.MkdirTemp("", "consort-aside-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.Out)) }()
	folder, err := openFolder(f.Job, o)
	if err = errors.Join(err, o.settle()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, folder.close()) }()
	folder.currentInputs = func() (*inputs, error) { return &inputs{}, nil }
	if result, err = f.run(ctx, folder, o); err != nil && ctx.Err() != nil {
		return nil, errors.Join(ErrInterrupted, ctx.Err())
	}
	return result, err
}
