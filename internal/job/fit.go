package job

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// strategiesOf lists the strategies that can train each type of model, its default first.
var strategiesOf = map[string][]string{
	Network: {FedAvg, FedProx},
	Linear:  {Newton, FedAvg, FedProx},
	Boost:   {Histogram, Ring},
	Forest:  {Histogram},
}

// averagingOnly lists the keys that mean nothing unless sites train locally.
var averagingOnly = []string{
	"local.epochs", "local.steps", "local.batch_size", "local.optimizer", "local.schedule", "local.keep_optimizer_state",
	"members.overrides",
}

// chooseStrategy writes the model's default strategy into a job's tree. It comes
// before decoding, because the type decides which of the strategy's other keys apply.
func chooseStrategy(root *yaml.Node) {
	name := FedAvg
	if model := child(longForm(child(root, "model"), "type"), "type"); model != nil && strategiesOf[model.Value] != nil {
		name = strategiesOf[model.Value][0]
	}
	if name == Newton && hasSeparateLabels(child(root, "simulate")) { // images, not a table
		name = FedAvg
	}
	switch strategy := child(root, "strategy"); {
	case isNull(strategy):
		put(root, scalarNode("strategy"), scalarNode(name))
	case strategy.Kind == yaml.MappingNode && isNull(child(strategy, "type")):
		put(strategy, scalarNode("type"), scalarNode(name))
	}
}

func hasSeparateLabels(node *yaml.Node) bool {
	return node != nil && (child(node, "inputs") != nil && child(node, "labels") != nil || slices.ContainsFunc(node.Content, hasSeparateLabels))
}

// validateFit refuses what the model and the strategy cannot do together.
func (j *Job) validateFit(d *decoder) {
	m, strategy := &j.Model, j.Strategy.Type
	if n, err := strconv.Atoi(m.FeaturesPerSplit); (err != nil || n < 1) && !slices.Contains([]string{"", "sqrt", "log2", "all"}, m.FeaturesPerSplit) {
		d.errorf("model.features_per_split", "is %s; use sqrt, log2, all or a number of columns", fault.Quote(m.FeaturesPerSplit))
	}
	able := strategiesOf[m.Type]
	if able == nil || d.failed("strategy.type") {
		return
	}
	if !slices.Contains(able, strategy) {
		d.errorf("strategy.type", "%s cannot train a model of type %s; choose from %s", strategy, m.Type, fault.List(able))
		return
	}
	if j.Strategy.Averages() {
		return
	}
	advice := "remove it"
	if m.Type == Linear {
		advice += ", or set strategy: fedavg"
	}
	refuse := func(key, why string) { d.errorf(key, "does not apply to the strategy %s%s; %s", strategy, why, advice) }
	for _, key := range averagingOnly {
		if j.origin.given(key) {
			refuse(key, "")
		}
	}
	if j.Members.Quorum < 1 {
		refuse("members.quorum", ", which needs every site")
	}
	if strategy == Newton && m.L1 > 0 {
		refuse("model.l1", "")
	}
	if strategy == Newton && j.Stop.Patience > 0 {
		refuse("stop.patience", ", which runs until it converges")
	}
}
