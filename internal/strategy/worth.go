package strategy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/value"
)

// worth measures a coalition's model, and the constant predictor, by the statistics of the validation rows.
func (s *Job) worth(validation *metric.Stats) (*value.Worth, error) {
	spec := metricsOf(s.job, s.plan.Design)
	name := cmp.Or(s.job.Coalition.Metric, value.DefaultMetric(spec.Task == job.Regression))
	if !slices.Contains(spec.Metrics, name) && spec.Metrics != nil { // the defaults need no statistics of their own
		spec.Metrics = append(spec.Metrics, name)
	}
	m, _ := job.FindMetric(name)
	trained, known := spec.Report(validation).Value(name)
	constant, constantKnown := spec.Report(spec.Constant(validation, s.plan.ClassRows)).Value(name)
	if name == "precision" { // of a model that never predicts the event, it counts as 0
		known, constantKnown = validation.Rows > 0, true
	}
	if !known || !constantKnown {
		return nil, fault.Input("%s is not defined on the validation rows, which may be all of one class; choose another --metric, or add such rows", name)
	}
	return &value.Worth{Sites: s.job.Coalition.Sites, Metric: name, Value: float64(m.Better) * trained, Constant: float64(m.Better) * constant}, nil
}

// Appraise has train run one training of a valuation, and returns its outcome. j is from job.ForValuation.
func Appraise(j *job.Job, game *value.Game, training int, train func(*job.Job) (*run.Result, error)) (value.Worth, error) {
	sites := game.Coalition(training)
	result, err := train(j.TrainedBy(sites))
	switch {
	case err == nil:
		result.Worth.ModelSHA256 = result.Summary.ModelSHA256
		return *result.Worth, nil
	case training == 0: // the job as it was written
		return value.Worth{}, err
	case errors.Is(err, plan.ErrNothingToLearn):
		return value.Worth{Sites: sites, Idle: true}, nil
	}
	return value.Worth{}, fmt.Errorf("training on %s alone: %w", fault.List(sites), err)
}

// CheckValuable refuses, before any site is asked, a valuation that the summary of its job shows to be impossible.
func CheckValuable(j *job.Job, summary *run.Summary) error {
	if summary.Validation == nil {
		return noValidationRows(j)
	}
	return plan.CheckCoalition(j, summary.Task)
}

func noValidationRows(j *job.Job) error {
	return j.Errorf("data.holdout.validation", "leaves no rows, but valuing sites "+needsValidation)
}
