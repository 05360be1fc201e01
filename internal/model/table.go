package model

import (
	"context"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
)

// Prediction is a model's answer for one row.
type Prediction struct {
	Class         string    // as spelt in the training data; empty in regression
	Probabilities []float64 // by class
	Value         float64   // in regression
	Kept          []string  // the cells that File.Keep names
}

// File is data for a model, with what the model does not know about it.
type File struct {
	job.Source
	job.Reading
	Keep []string // columns
	// Read, if set, gives the rows in place of Source.
	Read func(data.Options) (*data.Table, error)
}

func (m *Model) readEach(ctx context.Context, file File, labelled bool, visit func(*data.Table) error) (notes []string, err error) {
	o := m.ReadOptions(labelled)
	o.Reading, o.Keep = file.Reading, file.Keep
	noting := func(t *data.Table) error {
		notes = append(notes, t.Notes...)
		return visit(t)
	}
	if file.Read == nil {
		err = data.ReadEach(ctx, file.Source, o, noting)
		return notes, err
	}
	table, err := file.Read(o)
	if err == nil {
		err = noting(table)
	}
	return notes, err
}

// ReadOptions reads a file as the training files were read, with or without its label.
func (m *Model) ReadOptions(labelled bool) data.Options {
	return data.Options{Rules: m.Schema.Rules, Schema: m.Schema, Unlabelled: !labelled}
}

// PredictTable calls visit for each row of a table in turn. Probabilities is valid only during the call.
func (m *Model) PredictTable(ctx context.Context, t *data.Table, threads int, visit func(Prediction) error) error {
	if m.HasTrainer() {
		return ErrNeedsTrainer
	}
	encoded, err := m.Schema.Bind(t)
	if err != nil {
		return err
	}
	spec, width := m.Metrics(nil), m.Width()
	return m.Predict(ctx, encoded, t.All().Index, threads, func(rows []int32, outputs []float64) error {
		for i, at := range rows {
			row := outputs[i*width:][:width]
			prediction := Prediction{Value: row[0]}
			if classes := m.Schema.Classes; len(classes) > 0 {
				prediction = Prediction{Class: classes[spec.Decide(row)], Probabilities: row}
			}
			if t.Kept != nil {
				prediction.Kept = t.Kept[at]
			}
			if err := visit(prediction); err != nil {
				return err
			}
		}
		return nil
	})
}

// PredictSource is PredictTable for a file. A file that does not fit gives no prediction at all,
// except that sparse rows and images are answered as they are read. It returns notes on the file.
func (m *Model) PredictSource(ctx context.Context, from File, threads int, visit func(Prediction) error) (notes []string, err error) {
	if m.HasTrainer() {
		return nil, ErrNeedsTrainer
	}
	notes, err = m.readEach(ctx, from, false, func(t *data.Table) error { return m.PredictTable(ctx, t, threads, visit) })
	if err != nil {
		return notes, err
	}
	return append(notes, m.caveat("do not read the p_ columns as risks")...), nil
}

// Evaluate reports every metric that applies, on a labelled file.
func (m *Model) Evaluate(ctx context.Context, from File, threads int) (_ *metric.Report, notes []string, err error) {
	if m.HasTrainer() {
		return nil, nil, ErrNeedsTrainer
	}
	spec := m.Metrics(nil)
	stats := spec.NewStats()
	notes, err = m.readEach(ctx, from, true, func(t *data.Table) error {
		encoded, err := m.Schema.Bind(t)
		if err != nil {
			return err
		}
		return m.Score(ctx, encoded, t.All().Index, threads, spec, stats)
	})
	if err != nil {
		return nil, nil, err
	}
	return spec.Report(stats), append(notes, m.caveat("log_loss, brier and calibration mean little")...), nil
}
