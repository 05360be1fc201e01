package site

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/privacy/mask"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// tasks is what a worker keeps from one task to the next. All of it can be fetched or computed again.
type tasks struct {
	training int32  // of a valuation
	stamp    string // of what the trainer was started with
	executor *fed.Executor
	shards   *remote.Shards
	meter    *shardMeter
	input    []byte                  // the last large one's memory
	shared   map[string]*fed.Message // by hash
	listing  *wire.Listing
	listed   string // its hash

	unfetched string // the ticket that has failed to be fetched...
	tries     int    // ...so often
}

func (w *worker) dropTasks() {
	if w.tasks != nil {
		w.tasks.executor.Close()
		w.tasks.shards.Disconnect()
	}
	w.tasks = nil
}

// startOver lets a job that has agreed nothing yet read the rows as they are now, so that its operator can mend them.
func (w *worker) startOver(task *wire.Task) {
	var id fed.TaskID
	first, _ := strategy.OpsOf(w.job, nil)[0].Describe()
	if id.UnmarshalText([]byte(task.Id)) != nil || id.Round != 0 || id.Attempt == 0 || task.Op != first || task.Training != 0 {
		return
	}
	if charges, err := w.Charges(); w.job.IsPrivate() && (err != nil || charges.isSpentOn(w.offer)) { // its account is of these rows
		return
	}
	w.dropTasks()
	w.guard.Lock()
	defer w.guard.Unlock()
	w.Data, w.rows.stamp = "", ""
}

// do answers a task. After an error it is still unanswered, and worth another try.
func (w *worker) do(ctx context.Context, task *wire.Task) error {
	select {
	case <-w.turn:
		defer func() { w.turn <- struct{}{} }()
	case <-ctx.Done():
		return ctx.Err()
	}
	began, outcome := time.Now(), taskInterrupted
	reply, err := w.execute(ctx, task)
	if err == nil {
		defer reply.Release()
		err = ctx.Err() // an interrupted task has not failed
	}
	if err == nil {
		outcome, err = w.send(ctx, task, reply)
	}
	w.meters.taskEnded(outcome, time.Since(began))
	w.log.Debug("did a task", "task", task.Id, "op", task.Op, "took", time.Since(began), "error", err)
	return err
}

func failure(err error) *fed.Reply {
	return &fed.Reply{Failure: &fed.Failure{Reason: err.Error(), Input: errors.Is(err, fault.ErrInput)}}
}

func (w *worker) execute(ctx context.Context, task *wire.Task) (*fed.Reply, error) {
	const mostTries = 5
	if w.joined.Load() {
		w.startOver(task)
	}
	config, refused, err := w.permit()
	if refused != nil || err != nil {
		return refused, err
	}
	if refused, err := w.checkHistory(ctx, task); refused != nil || err != nil {
		return refused, err
	}
	states := states(w.path(jobFolder, w.ID, stateFolder))
	r := w.reading(w.name, w.offer, config)
	r.discreet = true
	if stamp := r.trainerStamp(); w.tasks == nil || w.tasks.training != task.Training || w.tasks.stamp != stamp {
		w.dropTasks()
		pool, err := w.openTrainer(r)
		if err != nil {
			return failure(err), nil
		}
		splits, meter := w.rows.splits, &shardMeter{log: w.sent}
		shards := &remote.Shards{
			Client: w.client, Job: w.ID, Apart: w.job.Strategy.Shards > 0, Sending: meter.count,
			Patience: min(w.job.Members.Deadline/2, time.Minute),
		}
		w.tasks = &tasks{training: task.Training, stamp: stamp, shards: shards, meter: meter, executor: &fed.Executor{
			Job: w.job, Ops: strategy.OpsOf(w.job, shards.Dial), States: states, Keep: w.keepScores, Threads: runtime.GOMAXPROCS(0), Trainer: pool,
			Open: func(context.Context, string, *data.Schema) (data.Splits, error) { return splits, nil },
		}}
	}
	t := w.tasks
	fetched, err := w.fetch(ctx, task)
	if err != nil {
		if t.unfetched != task.Ticket {
			t.unfetched, t.tries = task.Ticket, 0
		}
		// A coordinator that has just restarted may still be putting the task's blobs back.
		if t.tries++; t.tries < mostTries {
			return nil, err
		}
		return failure(fmt.Errorf("it cannot fetch its task: %w", err)), nil
	}
	states.dropBefore(fetched)
	w.obey(&config.Policy)
	return w.runWhileConsenting(ctx, task, fetched)
}

// obey has the next task follow the policy as it is now.
func (w *worker) obey(policy *Policy) {
	vault, executor := w.vaultOf(w.offer), w.tasks.executor
	vault.charge = func() error { return w.charge(w.offer, &policy.Protection, false) }
	executor.MinCount, executor.Vault = policy.MinCount, vault
	executor.Guard = &mask.Guard{Job: w.ID + " " + w.hash, Identity: w.identity, Sign: w.client.Sign, Least: policy.MinCohort, Admit: policy.admit}
}

// storedScores are the last that a masked job has kept at the site.
type storedScores struct {
	Format int `json:"format"`
	Last   any `json:"last"`
}

func (w *worker) keepScores(scores any) error {
	return unwritable(disk.WriteJSON(w.path(jobFolder, w.ID, scoresFile), storedScores{format, scores}))
}

// runWhileConsenting stops a task as soon as the site leaves. It sends to the shards as it runs, even with the coordinator out of reach.
func (w *worker) runWhileConsenting(ctx context.Context, task *wire.Task, fetched *fed.Task) (*fed.Reply, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.consenting, stop)()
	w.tasks.meter.begin(task)
	reply := w.tasks.executor.Execute(ctx, fetched)
	_ = w.tasks.meter.flush() // if the log cannot be written, the reply's line says so
	if w.consenting.Err() != nil {
		reply.Release()
		return nil, errNoConsent
	}
	return reply, nil
}
