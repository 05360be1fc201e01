package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// load reads the job as its owner wrote it, so that a fault that shows only with the data still names its line.
func (d *driver) load(ctx context.Context, stored *store.Job) error {
	request, file := &wire.SubmitJobRequest{}, &wire.Blob{}
	if err := d.readPart(ctx, d.id, requestPart, request); err != nil {
		return ofStorage(err)
	}
	j, policy, err := parseJob(request)
	if err != nil {
		return err
	}
	switch j.Data.Name = stored.Data; stored.Kind {
	case wire.ValuationKind:
		j, err = d.loadValuation(ctx, j)
	case wire.StatsKind:
		j, err = j.ForStats()
	}
	if err != nil {
		return err
	}
	if d.job, d.policy = j, policy; j.Model.From == "" {
		return nil
	}
	if err := d.readPart(ctx, d.id, storage.FromPart, file); err != nil {
		return ofStorage(err)
	}
	content, err := d.readKept(ctx, file.Sha256, storage.FromTag)
	if err != nil {
		return err
	}
	if d.from, err = model.ParseFor(j, content); err != nil {
		return err
	}
	return strategy.InheritFrom(j, d.from.Design)
}

// readKept reads a blob that cannot be made again.
func (d *driver) readKept(ctx context.Context, hash, tag string) ([]byte, error) {
	content, err := blob.Read(ctx, d.blobs, storage.JobKey(d.id, hash, tag), blob.Fresh)
	if blob.IsLost(err) {
		return nil, fmt.Errorf("the job's files at the coordinator are damaged (%w); restore them, or submit it anew", err)
	}
	return content, ofStorage(err)
}

const largeCheckpoint = 16 << 20

func (d *driver) train(ctx context.Context, stored *store.Job) (*run.Result, error) {
	h, err := openHost(ctx, d, stored)
	if err != nil {
		return nil, err
	}
	defer h.close()
	defer d.releaseShards()
	options := strategy.Options{From: d.from, Policy: d.policy, Threads: runtime.GOMAXPROCS(0), Shards: d.findShards, Warnings: h.absentees()}
	rt, err := fed.Open(ctx, d.job, h, h.keeper, func() *strategy.Job { return strategy.New(d.job, options) })
	if err != nil {
		return nil, err
	}
	h.keeper.modelHash = func() string { return rt.Strategy().ModelHash(rt) }
	for !rt.Done() {
		if d.from != nil && rt.Round() > 0 && d.valuation == nil {
			d.from.Parameters = model.Parameters{} // the checkpoint has taken their place
		}
		outcome, err := rt.Step(ctx)
		if isShardTrouble(err) { // its workers must not go on pushing to a shard that was revoked
			rt.Close()
		}
		if fed.EndsAttempt(err) || isShardTrouble(err) {
			err = errors.Join(err, h.flush(ctx))
		}
		if err != nil {
			return nil, err
		}
		d.trouble.Store(nil)
		if h.keeper.size > largeCheckpoint { // the collector would notice the last one only after the next was made
			runtime.GC()
		}
		d.log.Debug("committed", "round", outcome.Round)
		if err := d.tell(ctx, outcome.Notices); err != nil {
			return nil, err
		}
	}
	return rt.Strategy().Result(rt)
}

// tell passes a committed round's notices to the job's watchers.
func (d *driver) tell(ctx context.Context, notices []any) error {
	if d.valuation != nil { // it tells of whole trainings
		return nil
	}
	defer d.hub.wake(eventsOf, d.id)
	post := &store.Post{Lease: d.lease}
	for _, notice := range notices {
		content, err := json.Marshal(notice)
		if err != nil {
			return err
		}
		event := store.Event{Kind: wire.WarningEvent, JSON: content}
		if _, ok := notice.(run.Partway); ok {
			event.Kind = wire.PartwayEvent
		}
		if start, ok := notice.(run.Start); ok {
			event.Kind = wire.StartEvent
			err := d.change(ctx, func(a *amendment) error {
				a.job.Rounds = start.Rounds
				return nil
			})
			if err != nil {
				return err
			}
		}
		post.Events = append(post.Events, event)
	}
	if post.Events == nil {
		return nil
	}
	return ofStorage(d.store.Post(ctx, d.id, post))
}

// finish stores the model, and only then the row that names it.
func (d *driver) finish(ctx context.Context, result *run.Result) error {
	result.Summary.ID = d.id
	file, fileErr := result.Model.File()
	text, textErr := strategy.Settled(d.job, result).YAML()
	summary, summaryErr := json.Marshal(result.Summary)
	steps, stepsErr := json.Marshal(result.Steps)
	coefficients, err := json.Marshal(result.Coefficients)
	if err = errors.Join(fileErr, textErr, summaryErr, stepsErr, err); err != nil {
		return err
	}
	named, err := wire.Describe(file.Reader())
	if err != nil {
		return err
	}
	if err := d.blobs.Put(ctx, storage.JobKey(d.id, named.Sha256, storage.ModelTag), file.Reader(), true); err != nil {
		return ofStorage(err)
	}
	err = d.change(ctx, func(a *amendment) error {
		final := a.entry(ledger.Final, ledger.Coordinator)
		final.SHA256, final.Size, final.Metadata = named.Sha256, named.Size, map[string]string{"model_sha256": result.Summary.ModelSHA256}
		return errors.Join(a.finish(final, storage.ModelTag),
			a.setPart(resultPart, &wire.GetResultResponse{JobYaml: string(text), SummaryJson: string(summary), CoefficientsJson: string(coefficients), StepsJson: string(steps)}))
	})
	if err == nil {
		d.log.Info("the job is done", "rounds", result.Summary.Rounds, "model_sha256", result.Summary.ModelSHA256)
	}
	return err
}
