// Package model is a trained model of any type: its file, its predictions and its scores.
package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model/loss"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/model/sparse"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/tensor"
)

// Design is everything about a model that training leaves alone.
type Design struct {
	Type      string         `json:"type"`
	Layers    []job.Layer    `json:"layers,omitempty"`
	Tensors   []*tensor.Part `json:"tensors,omitempty"` // of a trainer's model, in its order; the schema is then empty
	Schema    *data.Schema   `json:"schema,omitempty"`
	Threshold float64        `json:"threshold,omitempty"` // binary: the risk from which the event is predicted
	Loss      string         `json:"loss,omitempty"`      // of a classifier whose outputs are no probabilities

	network *network.Network // unless it is trees, or sparse weights
	trees   *tree.Shape
	layout  tensor.Layout // of Tensors
}

// Parameters are what training changes.
type Parameters struct {
	Weights []float32       // in the design's Layout
	Sparse  *sparse.Weights // in their place

	Base   []float64 // of trees: each output before any tree
	Groves []*tree.Grove
}

// Model is a design with learned parameters. It is safe for concurrent use.
type Model struct {
	*Design
	Parameters
	// Cache, if set, spares trees the work that earlier models have done. It belongs to one set of rows, and one caller at a time.
	Cache *Cache
	// Pull, if set, fetches weights that are elsewhere.
	Pull sparse.Pull
}

// NewDesign fits a job's model to the agreed schema.
func NewDesign(j *job.Job, schema *data.Schema) (*Design, error) {
	d := &Design{Type: j.Model.Type, Layers: j.Model.Layers, Schema: schema}
	if schema.Task() == job.Binary {
		d.Threshold = j.Threshold()
	}
	if j.Model.GivesScores(schema.Task()) {
		d.Loss = j.Model.Loss
	}
	err := d.build(j.Strategy.Type != job.ParameterServer)
	if tooWide, ok := errors.AsType[tooWideError](err); ok {
		return nil, j.Errorf("data.width", "%v; train a linear model with strategy: parameter_server", tooWide)
	}
	if layerErr, ok := errors.AsType[*network.LayerError](err); ok {
		return nil, j.Errorf(fmt.Sprint("model.layers.", layerErr.Index), "%v", layerErr.Err)
	}
	return d, err
}

type tooWideError struct{ inputs, most int }

func (e tooWideError) Error() string {
	return fmt.Sprintf("indices up to %d are past the limit of %d for a model that takes each row whole", e.inputs-1, e.most-1)
}

// build makes the engine. A sparse design needs none, unless it is to be trained as a dense vector.
func (d *Design) build(dense bool) (err error) {
	if d.IsSparse() && !dense {
		return nil
	}
	most := map[bool]int{true: data.MaxColumns, false: data.MaxDenseInputs}[job.HasTrees(d.Type)]
	if inputs := d.Schema.InputShape()[0]; d.Schema.Sparse != nil && inputs > most+1 {
		return tooWideError{inputs, most + 1}
	}
	if job.HasTrees(d.Type) {
		var slots []int
		for _, column := range d.Schema.RawColumns() {
			slots = append(slots, column.Slots())
		}
		d.trees = tree.NewShape(d.Type, d.Schema.Task(), len(d.Schema.Classes), slots)
		return nil
	}
	d.network, err = network.New(d.Schema.InputShape(), d.Layers, d.Schema.Outputs())
	return err
}

// Network is the engine that runs the design. A linear model is one with no hidden layer.
func (d *Design) Network() *network.Network { return d.network }

// Trees is the shape of the design's trees, or nil if it has none.
func (d *Design) Trees() *tree.Shape { return d.trees }

// Check reports whether parameters that came from elsewhere fit the design.
func (m *Model) Check() error {
	if m.trees != nil {
		return m.checkTrees()
	}
	if m.network == nil && m.Sparse != nil {
		return m.Sparse.Check(m.Schema.Outputs())
	} else if m.Layout().Size == 0 {
		return errors.New("the model has no weights")
	}
	if want := m.Layout().Size; len(m.Weights) != want {
		return fmt.Errorf("%d weights do not fit a model of %d", len(m.Weights), want)
	}
	return nil
}

// Metrics says how the model is scored. With no names, all metrics that apply are reported.
func (d *Design) Metrics(names []string) *metric.Spec {
	s := d.Schema
	return &metric.Spec{Task: s.Task(), Classes: len(s.Classes), Threshold: d.Threshold, Centre: s.Target.Mean, Spread: s.Target.Scale, Metrics: names, Reported: d.HasTrainer()}
}

// Width is the number of outputs per row: a probability for each class, or one value.
func (d *Design) Width() int { return max(1, len(d.Schema.Classes)) }

// caveat warns if the outputs are no probabilities, and says what follows from that.
func (d *Design) caveat(consequence string) []string {
	if d.Loss == "" {
		return nil
	}
	return []string{fmt.Sprintf("the model's %s loss gives scores that rank and decide, but are no probabilities, so %s", d.Loss, consequence)}
}

// batchRows is how many rows to predict at once.
func (d *Design) batchRows() int {
	const batchValues = 1 << 16 // keeps a batch's activations in the cache
	widest := d.network.Widest()
	return min(max(12, batchValues/widest), network.MaxElements/widest)
}

// runNetwork writes the outputs of some rows.
func (m *Model) runNetwork(e *data.Encoded, rows []int32, outputs []float64) {
	w := m.network.Borrow()
	defer w.Release()
	width, scoresPerRow := m.Width(), m.Schema.Outputs()
	for batch := range slices.Chunk(rows, m.batchRows()) {
		e.Inputs(w.Inputs(len(batch)), batch)
		for scores := range slices.Chunk(w.Forward(m.Weights, nil), scoresPerRow) {
			m.linkScores(outputs, scores)
			outputs = outputs[width:]
		}
	}
}

func (d *Design) linkScores(out []float64, scores []float32) {
	for k, score := range scores {
		out[k] = float64(score)
	}
	d.link(out[:d.Width()])
}

// link turns a row's scores, at the front of out, into its outputs.
func (d *Design) link(out []float64) {
	switch d.Schema.Task() {
	case job.Regression:
		out[0] = d.Schema.Target.Undo(out[0])
		return
	case job.Binary:
		out[0], out[1] = 0, out[0]
	}
	loss.Softmax(out, out)
}

// Describe names the model in a few words.
func (d *Design) Describe() string {
	if d.trees != nil {
		return map[string]string{job.Boost: "boosted trees", job.Forest: "random forest"}[d.Type]
	}
	if d.HasTrainer() {
		return fmt.Sprintf("a trainer's %d weights, in %d tensors", d.layout.Size, len(d.Tensors))
	}
	if d.network == nil {
		return "sparse linear model"
	}
	name := "network"
	if d.Type == job.Linear {
		name = "linear model"
	}
	return fmt.Sprintf("%s of %d weights", name, d.network.Layout.Parameters)
}

// Layout is that of the model's Weights.
func (d *Design) Layout() *tensor.Layout {
	if d.network != nil {
		return &d.network.Layout
	}
	return &d.layout
}
