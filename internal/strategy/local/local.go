// Package local is a site's training, as averaging strategies see it: weights go in, and better weights come out.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Trainer trains on one site's rows. A strategy knows nothing else of the model
// than this and its tensor.Layout, so anything that can train can stand here.
type Trainer interface {
	// Train sets weights to those that it reaches from some others, which may be the same vector.
	Train(ctx context.Context, weights, from []float32, task Task) (Result, error)
}

// Task is what a strategy asks of local training, beyond the job's settings.
type Task struct {
	Mu         float64 // adds Mu*(weights - Anchor) to every gradient
	Anchor     []float32
	Correction []float32   // without Mu: is added to every gradient
	Repeat     int         // of a task in one round
	Kept       tensor.Mask // if set, the other weights stay 0
	Trial      bool        // it leaves the optimizer's kept state as it was
}

// purpose names the task's random stream.
func (t *Task) purpose() string {
	if t.Repeat > 0 {
		return fmt.Sprint("training ", t.Repeat)
	}
	return "training"
}

// Result describes one stretch of training.
type Result struct {
	Rows    int64
	Loss    float64      // the mean over the rows as they were met
	Metrics metric.Means // of a script, in the place of Loss

	Reach      float64 // the sum of its steps' learning rates
	Parameters int     // the weights before the buffers
}

// At returns the trainer of a call's site.
func At(call *fed.Call) (Trainer, error) {
	site, err := plan.At(call)
	if err != nil {
		return nil, err
	}
	var trainer Trainer = &engine{call, site}
	if site.Design.HasTrainer() {
		trainer = &script{call, site.Design}
	}
	return &guarded{trainer, call, site.Design}, nil
}

// guarded checks a task before a trainer sees it, and spoils the result at a simulated site that is to be corrupt.
type guarded struct {
	Trainer
	call   *fed.Call
	design *model.Design
}

func (g *guarded) Train(ctx context.Context, weights, from []float32, task Task) (Result, error) {
	if err := (&model.Model{Design: g.design, Parameters: model.Parameters{Weights: weights}}).Check(); err != nil {
		return Result{}, err
	}
	parameters := g.design.Layout().Parameters
	if task.Correction != nil && len(task.Correction) != parameters {
		return Result{}, errors.New("the control variate does not fit the model")
	}
	if faults := g.call.Job.FaultsAt(g.call.Site, job.Corrupt); faults != nil {
		defer corrupt(weights[:parameters], slices.Clone(from), faults, g.call.Random("corrupt "+task.purpose()))
	}
	return g.Trainer.Train(ctx, weights, from, task)
}

// engine trains with the built-in network engine.
type engine struct {
	call *fed.Call
	site *plan.Site
}

func (e *engine) Train(ctx context.Context, weights, from []float32, task Task) (Result, error) {
	j, design, rows := e.call.Job, e.site.Design, e.site.Training()
	if len(rows.Index) == 0 {
		return Result{}, plan.ErrNoTrainingRows
	}
	settings := j.LocalAt(e.call.Site)
	training := &network.Training{
		Examples: rows.Encoded, Rows: rows.Index, Task: design.Schema.Task(), Loss: j.Model.Loss,
		Local: settings, Rate: settings.LearningRate(max(0, e.call.Round-1)), Random: e.call.Random(task.purpose()),
		ClassWeights: e.site.ClassWeights(design.Schema, &settings.ClassWeight),
		L1:           j.Model.L1, L2: j.Model.L2, Mu: task.Mu, Anchor: task.Anchor, Correction: task.Correction, Kept: task.Kept,
	}
	if settings.KeepOptimizerState {
		training.State = &network.OptimizerState{}
		if err := e.call.LoadState(training.State); err != nil {
			return Result{}, err
		}
	}
	var loss float64
	var err error
	if j.IsPrivate() {
		err = e.trainPrivately(ctx, weights, from, training, task.Repeat)
	} else {
		loss, err = e.descend(ctx, weights, from, training)
	}
	if err == nil && settings.KeepOptimizerState && !task.Trial {
		err = e.call.SaveState(training.State)
	}
	steps := cmp.Or(settings.Steps, settings.Epochs*((len(rows.Index)-1)/settings.BatchSize+1))
	return Result{Rows: int64(len(rows.Index)), Loss: loss * design.Schema.LossUnit(), Reach: float64(steps) * training.Rate, Parameters: design.Layout().Parameters}, err
}

func (e *engine) descend(ctx context.Context, weights, from []float32, training *network.Training) (loss float64, err error) {
	copy(weights, from)
	loss, err = e.site.Design.Network().Train(ctx, weights, training)
	if errors.Is(err, network.ErrDiverged) || loss > hopelessLoss {
		return 0, fmt.Errorf("training diverged; %s", Hint(e.call.Job, training.Local))
	}
	return loss, err
}

// corrupt spoils a simulated site's update.
func corrupt(trained, start []float32, faults []*job.Fault, random *rand.Rand) {
	for _, fault := range faults {
		for i, from := range start[:len(trained)] {
			trained[i] = from + float32(fault.Scale*float64(trained[i]-from)+fault.Noise*random.NormFloat64())
		}
	}
}

// hopelessLoss is divergence that has not overflowed yet. Inputs and targets are
// standardised, so a model that knows nothing has a loss of about 1.
const hopelessLoss = 1e6

// Hint says what to try when training diverges.
func Hint(j *job.Job, settings *job.Local) string {
	hint := fmt.Sprintf("lower local.optimizer.learning_rate, now %g", settings.Optimizer.LearningRate)
	if server := j.Strategy.Server; server.Type != "" && (server.Type != "sgd" || server.LearningRate > 1 || server.Momentum > 0) {
		hint += fmt.Sprintf(", or strategy.server.learning_rate, now %g", server.LearningRate)
	}
	if j.Strategy.Mu*settings.Optimizer.LearningRate > 1 {
		hint += ", or strategy.mu"
	}
	if j.Model.L2*settings.Optimizer.LearningRate > 1 {
		hint += ", or model.l2"
	}
	if j.HasTrainer() {
		return hint
	}
	return hint + "; for columns with extreme values, try data.transform"
}
