package model

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parseJob(model string) *job.Job {
	return must(job.Parse("job.yaml", []byte("model: "+model+"\nsimulate: {sites: {a: {train: a.csv}}}\n"), job.Options{}))
}

// tableSchema has the columns dose, ward and y, which give three inputs.
func tableSchema(task job.Task) *data.Schema {
	s := &data.Schema{
		Rules: job.Rules{Label: "y", Task: task},
		Features: []data.Feature{
			{Name: "dose", Scaling: data.Scaling{Mean: 10, Scale: 2}},
			{Name: "ward", Categorical: true, Categories: []string{"east", "west"}},
		},
		Classes: map[job.Task][]string{job.Binary: {"no", "Yes"}, job.Multiclass: {"a", "b", "c"}}[task],
	}
	if task == job.Regression {
		s.Target = data.Scaling{Mean: 100, Scale: 10}
	}
	return s
}

func imageSchema() *data.Schema {
	return &data.Schema{Rules: job.Rules{Task: job.Multiclass}, Image: []int{6, 5, 2}, Classes: []string{"0", "1", "2"}}
}

// newModel has random weights. model is as in a job file.
func newModel(model string, schema *data.Schema) *Model {
	design := must(NewDesign(parseJob(model), schema))
	return &Model{Design: design, Parameters: Parameters{Weights: design.Network().Init(rand.New(rand.NewPCG(1, 2)))}}
}

func imageModel() *Model {
	return newModel(`{type: network, layers: [{conv2d: {filters: 4, padding: same}}, batch_norm, relu, max_pool, {group_norm: 2},
  {leaky_relu: 0}, {avg_pool: {size: 2, stride: 1}}, flatten, {dropout: 0}, {dense: 19}, tanh, dropout, sigmoid]}`, imageSchema())
}

func TestALayerThatDoesNotFitIsAFaultInTheJob(t *testing.T) {
	_, err := NewDesign(parseJob("{type: network, layers: [relu, max_pool]}"), tableSchema(job.Binary))
	for _, want := range []string{"job.yaml:1", "model.layers.1", "pooling needs images"} {
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an input error with %q", err, want)
		}
	}
}

func TestDescribeLeavesOutRunningStatistics(t *testing.T) {
	for model, want := range map[string]string{
		"linear":                                "linear model of 4 weights",
		"{type: network, layers: [batch_norm]}": "network of 10 weights",
	} {
		if got := newModel(model, tableSchema(job.Binary)).Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCheckWantsEveryWeight(t *testing.T) {
	m := newModel("linear", tableSchema(job.Binary))
	for length := range 6 {
		if m.Weights = make([]float32, length); (m.Check() == nil) != (length == 4) {
			t.Errorf("%d weights: %v", length, m.Check())
		}
	}
}
