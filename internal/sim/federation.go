package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/trainer"
)

// LoadJob reads a job file. If that names no strategy, it looks into the data in order to choose one.
func LoadJob(ctx context.Context, path string, options job.Options) (*job.Job, error) {
	options.IsSparse = func(path string) bool { return data.IsSparse(ctx, path) }
	return job.Load(path, options)
}

// Federation is a job with the sites that its simulate section describes.
type Federation struct {
	Job    *job.Job // a copy, fitted to the simulation
	Roster []string

	tables   *Tables
	warnings []string
	from     *model.Model
	policy   *strategy.Policy
	classes  []string
	held     map[string]data.Splits  // unless the sites read their own files
	located  map[string]trainer.Data // for a trainer to read
	trainer  *trainer.Pool           // while it runs
}

// NewFederation finds a job's sites. It reads a source that must be dealt out; sites with files of their own read them when first asked.
func NewFederation(ctx context.Context, original *job.Job) (*Federation, error) {
	return (*Tables)(nil).Federation(ctx, original)
}

// Federation is NewFederation with shared data.
func (t *Tables) Federation(ctx context.Context, original *job.Job) (*Federation, error) {
	j := new(*original)
	f := &Federation{Job: j, tables: t}
	var err error
	if f.from, _, err = strategy.Inherit(ctx, j); err != nil {
		return nil, err
	}
	if f.policy, _, err = strategy.LoadAgent(j); err != nil {
		return nil, err
	}
	for i, share := range []*float64{&j.Data.Holdout.Validation, &j.Data.Holdout.Test} {
		if split := data.AllSplits[1+i]; sourceOf(j.Simulate.Sources, split) != nil {
			if *share > 0 && j.Given("data.holdout."+string(split)) {
				f.warnings = append(f.warnings, fmt.Sprintf("data.holdout.%s is not used, since simulate.%[1]s gives those rows", split))
			}
			*share = 0
		}
	}
	sites := slices.Sorted(maps.Keys(j.Simulate.Sites))
	if j.HasTrainer() {
		if sites, err = f.locateRows(ctx); err != nil {
			return nil, err
		}
	} else if j.Simulate.Train != nil {
		if err := f.deal(ctx); err != nil {
			return nil, err
		}
		sites = slices.Sorted(maps.Keys(f.held))
	}
	if len(sites) == 0 {
		return nil, j.Errorf("simulate", "names no data; add simulate: {train: FILE} to deal one file out, "+
			"or simulate: {sites: {NAME: {train: FILE}}} for a file per site")
	}
	return f, f.chooseMembers(ctx, sites)
}

// frozen is the schema of the model that the job starts from, or nil.
func (f *Federation) frozen() *data.Schema {
	if f.from == nil {
		return nil
	}
	return f.from.Schema
}

// holdAll reads every member's files now.
func (f *Federation) holdAll(ctx context.Context) (err error) {
	held := map[string]data.Splits{}
	for _, site := range f.Roster {
		if held[site], err = f.Open(ctx, site, f.frozen()); err != nil {
			return err
		}
	}
	f.held = held
	return nil
}

func (f *Federation) deal(ctx context.Context) error {
	dealt, err := f.tables.deal(ctx, data.OptionsFor(f.Job, "", f.frozen()), f.Job)
	f.held = make(map[string]data.Splits, len(dealt))
	for site, rows := range dealt {
		f.held[site] = data.Splits{data.Train: rows}
	}
	return err
}

// Open reads one site's data.
func (f *Federation) Open(ctx context.Context, site string, schema *data.Schema) (data.Splits, error) {
	if f.held != nil {
		return f.held[site], nil
	}
	options, splits := data.OptionsFor(f.Job, site, schema), data.Splits{}
	options.Part = f.Job.Simulate.Sites[site].Part
	for _, split := range data.AllSplits {
		if source := sourceOf(f.Job.Simulate.Sites[site].Sources, split); source != nil {
			table, err := f.tables.read(ctx, *source, options)
			if err != nil {
				return nil, err
			}
			splits[split] = table.All()
		}
	}
	return splits, nil
}

// Strategy returns the job at its start.
func (f *Federation) Strategy(threads int, shards *Shards) *strategy.Job {
	return strategy.New(f.Job, strategy.Options{
		From: f.from, Policy: f.policy, Central: f.readCentral, Trainer: f.trainer,
		Threads: threads, Dial: shards.Dial, Shards: shards.Cluster, Classes: f.classes, Warnings: f.warnings,
	})
}

func (f *Federation) readCentral(ctx context.Context, split data.Split, schema *data.Schema) (*data.Table, error) {
	source := sourceOf(f.Job.Simulate.Sources, split)
	if source == nil {
		return nil, nil
	}
	options := data.OptionsFor(f.Job, "", schema)
	options.Group = ""
	return f.tables.read(ctx, *source, options)
}

func sourceOf(sources job.Sources, split data.Split) *job.Source {
	return map[data.Split]*job.Source{data.Train: sources.Train, data.Validation: sources.Validation, data.Test: sources.Test}[split]
}

// settled is the job as its run folder records it.
func (f *Federation) settled(label string, task job.Task) *job.Job {
	return f.Job.Settled(label, task, len(f.Roster)-len(f.Job.Members.External))
}
