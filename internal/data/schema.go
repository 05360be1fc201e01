package data

import (
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/tensor"
)

// Schema is what the sites have agreed: how any file's rows become a model's
// inputs and targets. It is frozen before the first round and stored in the model.
type Schema struct {
	Rules    job.Rules    `json:"rules"`            // with the label, task and any header filled in
	Image    []int        `json:"image,omitempty"`  // as in Images.Shape; in place of Features
	Sparse   *SparseShape `json:"sparse,omitempty"` // likewise
	Features []Feature    `json:"features,omitempty"`
	Classes  []string     `json:"classes,omitempty"` // as spelt in the data; of two, the second is the event
	Target   Scaling      `json:"target,omitzero"`   // of a regression's label
}

// Feature is one input column.
type Feature struct {
	Name        string   `json:"name"`
	Categorical bool     `json:"categorical,omitempty"`
	Categories  []string `json:"categories,omitempty"` // keys; each is one input, and a missing value sets none
	Other       bool     `json:"other,omitempty"`      // one more input, for all other values; without it they set none
	Date        bool     `json:"date,omitempty"`       // a number of days since 1970
	Boolean     bool     `json:"boolean,omitempty"`    // a number that was 0 or 1, or a word for false or true, in every training row
	Scaling     Scaling  `json:"scaling,omitzero"`
}

// Scaling standardises a number. With a scale of 0 the column was constant in
// training, so it encodes as 0 whatever it holds later.
type Scaling struct {
	Mean  float64 `json:"mean"`
	Scale float64 `json:"scale"`
}

// Apply standardises a value.
func (s Scaling) Apply(value float64) float64 {
	if s.Scale == 0 {
		return 0
	}
	return (value - s.Mean) / s.Scale
}

// Undo returns a standardised value to the column's own units.
func (s Scaling) Undo(value float64) float64 { return s.Mean + s.Scale*value }

// Task is the kind of prediction.
func (s *Schema) Task() job.Task { return s.Rules.Task }

// Inputs is the number of a network's inputs that the feature becomes.
func (f *Feature) Inputs() int {
	switch {
	case !f.Categorical:
		return 1
	case f.Other:
		return len(f.Categories) + 1
	}
	return len(f.Categories)
}

// InputShape is the shape of one encoded row: height, width and channels, or a length.
func (s *Schema) InputShape() []int {
	if s.Image != nil {
		return s.Image
	}
	if s.Sparse != nil {
		return []int{int(s.Sparse.Width) + 1}
	}
	width := 0
	for i := range s.Features {
		width += s.Features[i].Inputs()
	}
	return []int{width}
}

// Outputs is the number of scores that a model gives for a row.
func (s *Schema) Outputs() int {
	if s.Task() == job.Multiclass {
		return len(s.Classes)
	}
	return 1
}

// Check reports whether a schema that came from a file can be used.
func (s *Schema) Check() error {
	classes := len(s.Classes)
	fits := map[job.Task]bool{job.Regression: classes == 0, job.Binary: classes == 2, job.Multiclass: classes >= 2 && classes <= MaxClasses}
	if !fits[s.Task()] {
		return fmt.Errorf("a task %q cannot have %d classes", s.Task(), classes)
	}
	shape := s.InputShape()
	badLength := func(n int) bool { return n < 1 || n > MaxDenseInputs && s.Sparse == nil }
	if len(shape) != 1 && len(shape) != 3 || slices.ContainsFunc(shape, badLength) || badLength(tensor.Size(shape)) || s.Image != nil && s.Features != nil ||
		s.Sparse != nil && (s.Image != nil || s.Features != nil) {
		return fmt.Errorf("its inputs have the shape %v", shape)
	}
	for _, transforms := range s.Rules.Transform {
		if slices.ContainsFunc(transforms, func(t job.Transform) bool { return !t.Valid() }) {
			return errors.New("a transform is not known")
		}
	}
	return nil
}

// Columns returns the schema without its scalings.
func (s *Schema) Columns() *Schema {
	columns := *s
	columns.Target, columns.Features = Scaling{}, slices.Clone(s.Features)
	for i := range columns.Features {
		columns.Features[i].Scaling = Scaling{}
	}
	return &columns
}

// Lists reports whether the job lists a feature's categories.
func (s *Schema) Lists(feature int) bool {
	return byName(s.Rules.Categorical)[nameKey(s.Features[feature].Name)] != nil
}

// Transforms returns those of a column.
func (s *Schema) Transforms(column string) []job.Transform {
	return byName(s.Rules.Transform)[nameKey(column)]
}

// LossUnit takes a mean loss to the one that is shown: in a regression, from half the standardised squared error to the squared error.
func (s *Schema) LossUnit() float64 {
	if s.Task() != job.Regression {
		return 1
	}
	return 2 * s.Target.Scale * s.Target.Scale
}
