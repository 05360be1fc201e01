package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/tensor"
)

// ErrNeedsTrainer is the answer of a model that only its own script can run.
var ErrNeedsTrainer = fault.Input("the model is a Python trainer's, so only that code can run it; read its tensors with safetensors, and load them there")

// NewTrainerDesign is that of a model of which only the tensors are known.
func NewTrainerDesign(tensors []*tensor.Part) (*Design, error) {
	d := &Design{Type: job.Python, Tensors: tensors}
	return d, d.arrange()
}

// HasTrainer reports whether only a site's own script can run the model.
func (d *Design) HasTrainer() bool { return d.Type == job.Python }

func (d *Design) arrange() error {
	if err := tensor.CheckParts(d.Tensors); err != nil {
		return err
	}
	d.Tensors = slices.Clone(d.Tensors)
	for i, part := range d.Tensors { // simulated sites share the original
		d.Tensors[i] = new(*part)
	}
	d.Schema, d.layout = &data.Schema{}, tensor.Arrange(d.Tensors)
	return nil
}

func (m *Model) exportTensors() []tensor.Tensor {
	tensors := make([]tensor.Tensor, len(m.Tensors))
	for i, part := range m.Tensors {
		tensors[i] = tensor.Tensor{Name: part.Name, Type: part.Type, Shape: part.Shape, Data: tensor.Narrow(part.In(m.Weights), part.Type)}
	}
	return tensors
}

func (m *Model) importTensors(file tensor.File) error {
	stored := make(map[string]tensor.Tensor, len(file.Tensors))
	for _, t := range file.Tensors {
		stored[t.Name] = t
	}
	for _, part := range m.Tensors {
		if t := stored[part.Name]; t.Type != part.Type || !slices.Equal(t.Shape, part.Shape) {
			return fmt.Errorf("its description needs a tensor %s of type %s and shape %v", part.Quoted(), part.Type, part.Shape)
		}
	}
	if len(stored) != len(m.Tensors) {
		return errors.New("it has tensors that its description lacks")
	}
	m.Weights = make([]float32, m.layout.Size)
	for _, part := range m.Tensors {
		if err := tensor.Widen(part.In(m.Weights), part.Type, stored[part.Name].Data); err != nil {
			return fault.Input("the tensor %s %w", part.Quoted(), err)
		}
	}
	return nil
}

// ParseFor is Parse for the model that a job starts from. A trainer can start from any safetensors file.
func ParseFor(j *job.Job, content []byte) (*Model, error) {
	file, err := tensor.Parse(content)
	if err != nil || !j.HasTrainer() || file.Metadata[formatKey] != "" {
		return Parse(content)
	}
	parts := make([]*tensor.Part, len(file.Tensors))
	for i, t := range file.Tensors {
		parts[i] = &tensor.Part{Name: t.Name, Type: t.Type, Shape: t.Shape}
	}
	tensor.MarkBuffers(parts)
	design, err := NewTrainerDesign(parts)
	if err != nil {
		return nil, err
	}
	m := &Model{Design: design}
	return m, m.importTensors(file)
}
