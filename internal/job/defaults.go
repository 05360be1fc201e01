package job

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// Threshold is the risk from which a binary model predicts the event.
func (j *Job) Threshold() float64 { return cmp.Or(j.Evaluate.Threshold, 0.5) }

// A linear model takes larger steps than a network, since it has few weights and a convex loss.
var optimizerDefaults = map[string]struct{ networkRate, linearRate, rho, eps float64 }{
	"sgd":      {0.05, 0.05, 0, 0},
	"adam":     {0.001, 0.01, 0, 1e-8},
	"adamw":    {0.001, 0.01, 0, 1e-8},
	"adagrad":  {0.01, 0.1, 0, 1e-10},
	"adadelta": {1, 1, 0.9, 1e-6},
	"rmsprop":  {0.001, 0.01, 0.99, 1e-8},
	"ftrl":     {0.1, 0.1, 0, 0},
}

var serverRates = map[string]struct{ network, linear float64 }{
	"sgd": {1, 1}, "adam": {0.01, 0.05}, "yogi": {0.01, 0.05}, "adagrad": {0.05, 0.2},
}

// fillDefaults sets the defaults that depend on other keys; the rest are in the struct tags.
func (j *Job) fillDefaults(fileStem string) {
	j.Name = cmp.Or(j.Name, fileStem)
	if j.Model.Type == Network && j.Model.Layers == nil && j.Model.From == "" {
		j.Model.Layers = []Layer{{Flatten: &Plain{}}, {Dense: &Dense{Units: 64}}, {ReLU: &Plain{}}}
	}

	if j.Model.Loss == Squared && j.Data.Positive == nil {
		j.Data.Task = cmp.Or(j.Data.Task, Regression)
	}
	if j.Model.Type == Linear && j.Descends() && !j.origin.given("model.l2") {
		j.Model.L2 = 0.0001
	}
	if j.IsPrivate() {
		j.fillPrivateDefaults()
	}
	j.Model.Depth = cmp.Or(j.Model.Depth, map[string]int{Boost: 6, Forest: 12}[j.Model.Type])
	if !j.origin.given("stop.rounds") {
		j.Stop.Rounds = j.defaultRounds()
	}

	s := &j.Strategy
	switch {
	case s.Aggregate == Mean, s.Type == Scaffold:
		s.Weighting = cmp.Or(s.Weighting, ByRows)
	case s.Aggregate == TrimmedMean:
		s.Trim = cmp.Or(s.Trim, 0.25)
	case s.Type == FedAsync:
		s.Mixing = cmp.Or(s.Mixing, 0.6)
	case s.Type == Ring && HasTrees(j.Model.Type):
		s.TreesPerVisit = cmp.Or(s.TreesPerVisit, 1)
	}
	if s.IsAsynchronous() && !j.Given("members.quorum") {
		j.Members.Quorum = 0
	}
	if s.Type == ParameterServer {
		s.Partitions = cmp.Or(s.Partitions, min(max(16, 4*s.Shards), 1024))
	}
	if s.Consistency == Bounded {
		s.MaxLead = cmp.Or(s.MaxLead, 4)
	}
	rates := serverRates[s.Server.Type]
	s.Server.LearningRate = cmp.Or(s.Server.LearningRate, j.byModel(rates.network, rates.linear))

	for key, local := range j.Locals() {
		if j.Descends() {
			j.fillLocal(local, key)
		} else { // no other key applies, so none is written
			*local = Local{ClassWeight: local.ClassWeight}
		}
	}

	if j.Prune != nil {
		j.Prune.fillDefaults()
	}

	sim := &j.Simulate
	if sim.Train != nil && sim.Partition == nil {
		newDecoder(origin{}).value(reflect.ValueOf(&sim.Partition).Elem(), nullNode, "")
	}
	if p := sim.Partition; p != nil && p.Type != "column" && !j.origin.given("simulate.partition.seed") {
		p.Seed = j.Seed
	}
	sim.fillConditions()
}

// defaultRounds lets trees and Newton's method run to their own end.
func (j *Job) defaultRounds() int {
	switch {
	case j.Model.Type == Boost:
		return j.Model.Trees
	case j.Model.Type == Forest:
		return (j.Model.Trees + ForestBatch - 1) / ForestBatch
	case j.Strategy.Type == Newton:
		return 100
	}
	return 50
}

func (j *Job) byModel(network, linear float64) float64 {
	if j.Model.Type == Linear {
		return linear
	}
	return network
}

func (j *Job) fillLocal(l *Local, key string) {
	if l.Steps == 0 {
		l.Epochs = cmp.Or(l.Epochs, 1)
	}
	o := &l.Optimizer
	defaults := optimizerDefaults[o.Type]
	if j.Strategy.Type == ParameterServer { // each batch is a round trip, so they are larger
		l.BatchSize, l.ShuffleMegabytes = cmp.Or(l.BatchSize, 256), cmp.Or(l.ShuffleMegabytes, 16)
		if o.Type == "sgd" {
			defaults.linearRate = 0.1
		}
	} else if o.Type == "sgd" && o.LearningRate == 0 && j.Strategy.Type != Scaffold && !j.HasTrainer() && !j.Given(key+".optimizer.damped") {
		o.Damped = true // no one rate is stable on every table
	}
	l.BatchSize = cmp.Or(l.BatchSize, 32)
	o.LearningRate = cmp.Or(o.LearningRate, j.byModel(defaults.networkRate, defaults.linearRate))
	o.Rho, o.Eps = cmp.Or(o.Rho, defaults.rho), cmp.Or(o.Eps, defaults.eps)
	if o.Type == "adamw" && !j.origin.given(key+".optimizer.weight_decay") {
		o.WeightDecay = 0.01
	}
	switch s := &l.Schedule; s.Type {
	case "exponential":
		s.Rate = cmp.Or(s.Rate, 0.96)
	case "inverse_time":
		s.Rate = cmp.Or(s.Rate, 0.1)
	case "cosine":
		s.Rounds = cmp.Or(s.Rounds, j.Stop.Rounds, 1)
	}
}

// Settled returns a copy of the job with the defaults filled in that depend on its data.
func (j *Job) Settled(label string, task Task, members int) *Job {
	settled := *j
	settled.Data.Label, settled.Data.Task = cmp.Or(j.Data.Label, label), cmp.Or(j.Data.Task, task)
	settled.Model = j.Model.Settled(task)
	settled.Strategy = j.Strategy.Among(members)
	if settled.Members.Overrides = maps.Clone(j.Members.Overrides); task != Regression {
		for site, override := range j.Members.Overrides {
			settled.Members.Overrides[site] = new(*override)
		}
		for _, local := range settled.Locals() {
			local.Optimizer.Damped = false
		}
	}
	if task == Binary {
		settled.Evaluate.Threshold = j.Threshold()
	}
	if len(j.Evaluate.Metrics) == 0 && !j.HasTrainer() {
		settled.Evaluate.Metrics = j.MetricsFor(task)
	}
	return &settled
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
