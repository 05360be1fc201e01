package job

import (
	"slices"
	"strconv"

	"github.com/consort-fl/consort/internal/fault"
)

// unused lists the keys that mean nothing under the strategy.
func (j *Job) unused() []string {
	switch {
	case j.Strategy.Type == ParameterServer:
		return []string{"local.keep_optimizer_state", "local.optimizer.damped"}
	case j.Strategy.Type == Scaffold:
		return []string{"local.shuffle_megabytes", "stop.min_steps", "local.optimizer.damped"}
	case j.TrainsLocally():
		return []string{"local.shuffle_megabytes", "stop.min_steps", "strategy.trees_per_visit"}
	}
	return []string{
		"local.epochs", "local.steps", "local.batch_size", "local.optimizer", "local.schedule", "local.keep_optimizer_state",
		"local.shuffle_megabytes", "stop.min_steps", "members.overrides", "strategy.compress",
	}
}

// validateFit refuses what the model and the strategy cannot do together.
func (j *Job) validateFit(d *decoder) {
	m, strategy := &j.Model, j.Strategy.Type
	if n, err := strconv.Atoi(m.FeaturesPerSplit); (err != nil || n < 1) && !slices.Contains([]string{"", "sqrt", "log2", "all"}, m.FeaturesPerSplit) {
		d.errorf("model.features_per_split", "is %s; use sqrt, log2, all or a number of columns", fault.Quote(m.FeaturesPerSplit))
	}
	able := strategiesOf(m.Type, 0)
	if able == nil || d.failed("strategy.type") {
		return
	}
	if !slices.Contains(able, strategy) {
		d.errorf("strategy.type", "%s cannot train a model of type %s; choose from %s", strategy, m.Type, fault.List(able))
		return
	}
	advice := "remove it"
	if strategy == Newton {
		advice += ", or set strategy: fedavg or, for LibSVM files, parameter_server"
	}
	refuse := func(key, why string) { d.errorf(key, "does not apply to the strategy %s%s; %s", strategy, why, advice) }
	for _, key := range j.unused() {
		if j.origin.given(key) {
			refuse(key, "")
		}
	}
	if j.Members.Quorum < 1 && (!j.Descends() || strategy == Ring) {
		refuse("members.quorum", ", which needs every site")
	}
	switch {
	case strategy == ParameterServer:
		j.validateParameterServer(d)
	case strategy != Newton:
	case m.Loss == Hinge:
		refuse("model.loss", ", since the hinge has no curvature")
	case m.L1 > 0:
		refuse("model.l1", "")
	}
	if strategy == Newton && j.Stop.Patience > 0 {
		refuse("stop.patience", ", which runs until it converges")
	}
}

func (j *Job) validateParameterServer(d *decoder) {
	s := &j.Strategy
	if s.Consistency != Bounded && j.Given("strategy.max_lead") && !d.failed("strategy.consistency") {
		d.errorf("strategy.max_lead", "applies only to consistency bounded; remove it")
	}
	if s.Shards > s.Partitions {
		d.errorf("strategy.shards", "is %d, but there are only %d partitions to spread over them; raise strategy.partitions", s.Shards, s.Partitions)
	}
	if j.Stop.MinSteps > 0 && len(j.Stop.Target) == 0 {
		d.errorf("stop.min_steps", "only holds back stop.target, which is missing; add one, such as target: {train_loss: 0.3}")
	}
	for key, local := range j.Locals() {
		if local.Optimizer != j.Local.Optimizer || local.Schedule != j.Local.Schedule {
			d.errorf(key, "cannot have an optimizer or a schedule of its own, since the shards run one for all sites; remove it")
		}
	}
}
