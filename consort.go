// Package consort trains one model on data that several organisations cannot
// pool. It loads a job file, simulates the job, and predicts with the model.
package consort

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/sim"
)

// ErrInput matches, through errors.Is, an error in a call, a job file, a data
// file or a model file, as opposed to a failure of the work itself.
var ErrInput = fault.ErrInput

// Job is a job file that has been read and checked. It may be simulated any number of times.
type Job struct{ job *job.Job }

// JobOptions change how a job file is read.
type JobOptions struct {
	// DataDir is the folder that the job's paths start from. The default is the job file's.
	DataDir string
	// Set replaces keys of the job. Each is "a.b=VALUE", where VALUE is YAML.
	Set []string
}

// LoadJob reads a job file, and reports all of its faults in one error. options may be nil.
func LoadJob(ctx context.Context, path string, options *JobOptions) (*Job, error) {
	if options == nil {
		options = &JobOptions{}
	}
	j, err := sim.LoadJob(ctx, path, job.Options{DataDir: options.DataDir, Set: options.Set})
	if err != nil {
		return nil, err
	}
	return &Job{j}, nil
}

// SimulateOptions say where and how a job is simulated.
type SimulateOptions struct {
	// Out is the run folder. Without one, nothing is kept on disk.
	Out string
	// Resume goes on with the run in Out, if there is one.
	Resume bool
	// Overwrite replaces the run in Out. With neither, finding a run there is an error.
	Overwrite bool
	// Threads is how many sites train at once; 0 means one per core. The model does not depend on it.
	Threads int
	// Trainers gives the command of a Python model's trainer, by its name, as --trainer does.
	Trainers map[string][]string
}

// Result is a finished run. The run folder's summary.json has more.
type Result struct {
	Model *Model
	// Rounds is how many were trained.
	Rounds int
	// Stopped names the rule that ended the run, such as "rounds" or "target".
	Stopped string
	// Validation and Test hold the model's metrics over all sites, by name. A split with no rows has none.
	Validation, Test map[string]float64
	// Warnings are about settings or data that may not be what was meant.
	Warnings []string
}

// Simulate runs a job in this process. If ctx ends first, the run in options.Out can be resumed. options may be nil.
func Simulate(ctx context.Context, j *Job, options *SimulateOptions) (result *Result, err error) {
	if options == nil {
		options = &SimulateOptions{}
	}
	o := sim.Options{Out: options.Out, Resume: options.Resume, Overwrite: options.Overwrite, Threads: options.Threads, Trainers: options.Trainers}
	if o.Out == "" {
		if o.Resume || o.Overwrite {
			return nil, fault.Input("Resume and Overwrite need a run folder; set Out")
		}
		if o.Out, err = os.MkdirTemp("", "consort-run-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(o.Out)) }()
	}
	done, err := sim.Run(ctx, j.job, o)
	if err != nil {
		return nil, err
	}
	s := done.Summary
	return &Result{
		Model: &Model{done.Model}, Rounds: s.Rounds, Stopped: s.Stopped,
		Validation: values(s.Validation), Test: values(s.Test), Warnings: s.Warnings,
	}, nil
}

func values(report *metric.Report) map[string]float64 {
	if report == nil {
		return nil
	}
	return report.Values
}

// Model is a trained model, with the encoding of its inputs. It is safe for concurrent use.
type Model struct{ model *model.Model }

// LoadModel reads a model file, the one in a run folder, or one at a URL.
func LoadModel(ctx context.Context, path string) (*Model, error) {
	m, err := model.Load(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Model{m}, nil
}

// Classes lists the model's classes, spelt as in the training data. In a binary task
// the second is the event. A regression has none.
func (m *Model) Classes() []string { return slices.Clone(m.model.Schema.Classes) }

// Prediction is a model's answer for one row.
type Prediction struct {
	// Class is the predicted class, or empty in a regression.
	Class string
	// Probabilities has one entry for each of Model.Classes.
	Probabilities []float64
	// Value is the prediction of a regression.
	Value float64
}

// Predict answers for rows of cells, written as in a data file, under the given column names.
// The columns may come in any order, and those that the model does not use are ignored.
func (m *Model) Predict(ctx context.Context, columns []string, rows [][]string) ([]Prediction, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	if m.model.HasTrainer() {
		return nil, model.ErrNeedsTrainer
	}
	table, err := data.FromCells("rows", columns, rows, m.model.ReadOptions(false))
	if err != nil {
		return nil, err
	}
	var all predictions
	return all.unless(m.model.PredictTable(ctx, table, runtime.GOMAXPROCS(0), all.add))
}

// ReadOptions settle what a file leaves open, as the flags of "consort predict" do.
type ReadOptions struct {
	// Sheet names one of a workbook's.
	Sheet string
	// Decimal is "point" or "comma".
	Decimal string
	// Dates is "day_first", "month_first" or "year_first".
	Dates string
	// EarliestYear is the first that two digits can mean.
	EarliestYear int
}

// PredictFile answers for each row of a data file. options may be nil.
func (m *Model) PredictFile(ctx context.Context, path string, options *ReadOptions) ([]Prediction, error) {
	reading := job.Reading(*cmp.Or(options, &ReadOptions{}))
	if err := reading.Check(); err != nil {
		return nil, err
	}
	var all predictions
	_, err := m.model.PredictSource(ctx, model.File{Source: job.File(path), Reading: reading}, runtime.GOMAXPROCS(0), all.add)
	return all.unless(err)
}

type predictions []Prediction

func (all *predictions) add(p model.Prediction) error {
	*all = append(*all, Prediction{Class: p.Class, Probabilities: slices.Clone(p.Probabilities), Value: p.Value})
	return nil
}

func (all *predictions) unless(err error) ([]Prediction, error) {
	if err != nil {
		return nil, err
	}
	return *all, nil
}
