package model

import (
	"context"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/metric"
)

// Prediction is a model's answer for one row.
type Prediction struct {
	Class         string    // as spelt in the training data; empty in regression
	Probabilities []float64 // by class
	Value         float64   // in regression
}

// ReadOptions reads a file as the training files were read, with or without its label.
func (m *Model) ReadOptions(labelled bool) data.Options {
	return data.Options{Rules: m.Schema.Rules, Schema: m.Schema, Unlabelled: !labelled}
}

// PredictTable calls visit for each row of a table in turn. Probabilities is valid only during the call.
func (m *Model) PredictTable(ctx context.Context, t *data.Table, threads int, visit func(Prediction) error) error {
	encoded, err := m.Schema.Bind(t)
	if err != nil {
		return err
	}
	spec, width := m.Metrics(nil), m.Width()
	return m.Predict(ctx, encoded, t.All().Index, threads, func(rows []int32, outputs []float64) error {
		for i := range rows {
			row := outputs[i*width:][:width]
			prediction := Prediction{Value: row[0]}
			if classes := m.Schema.Classes; len(classes) > 0 {
				prediction = Prediction{Class: classes[spec.Decide(row)], Probabilities: row}
			}
			if err := visit(prediction); err != nil {
				return err
			}
		}
		return nil
	})
}

// EvaluateTable reports every metric that applies, on a labelled table.
func (m *Model) EvaluateTable(ctx context.Context, t *data.Table, threads int) (*metric.Report, error) {
	encoded, err := m.Schema.Bind(t)
	if err != nil {
		return nil, err
	}
	spec := m.Metrics(nil)
	stats := spec.NewStats()
	if err := m.Score(ctx, encoded, t.All().Index, threads, spec, stats); err != nil {
		return nil, err
	}
	return spec.Report(stats), nil
}
