package job

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// chooseOptimizer writes the parameter server's default optimizer into a job's tree, for the reason that chooseStrategy gives.
func chooseOptimizer(root *yaml.Node) {
	local := child(root, "local")
	if textOf(child(longForm(child(root, "strategy"), "type"), "type")) == ParameterServer && (isNull(local) || local.Kind == yaml.MappingNode) {
		if isNull(local) {
			local = &yaml.Node{Kind: yaml.MappingNode}
			put(root, scalarNode("local"), local)
		}
		if lacksType(local, "optimizer") {
			putType(local, "optimizer", "adagrad")
		}
	}
}

func lacksType(parent *yaml.Node, key string) bool {
	node := child(parent, key)
	return isNull(node) || node.Kind == yaml.MappingNode && isNull(child(node, "type"))
}

func putType(parent *yaml.Node, key, name string) {
	if node := child(parent, key); isNull(node) {
		put(parent, scalarNode(key), scalarNode(name))
	} else {
		put(node, scalarNode("type"), scalarNode(name))
	}
}

// chooseStrategy writes the model's default strategy into a job's tree, and reports whether it did. It
// comes before decoding, because the type decides which of the strategy's other keys apply.
func chooseStrategy(root *yaml.Node, isSparse func(path string) bool) (chosen bool) {
	if !lacksType(root, "strategy") {
		return false
	}
	name, model, data := FedAvg, longForm(child(root, "model"), "type"), child(root, "data")
	if able := strategiesOf(textOf(child(model, "type")), 0); able != nil {
		name = able[0]
	}
	switch path := firstPath(child(root, "simulate")); {
	case name != Newton:
	case textOf(child(data, "format")) == LibSVM, !isNull(child(data, "width")), path != "" && isSparse(path):
		name = ParameterServer
	case textOf(child(model, "loss")) == Hinge, hasSeparateLabels(child(root, "simulate")): // images, not a table
		name = FedAvg
	case !isNull(child(child(root, "privacy"), "differential")):
		name = FedAvg
	}
	putType(root, "strategy", name)
	return true
}

// firstPath finds the first data file in a simulate section.
func firstPath(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	for _, split := range []string{"train", "validation", "test"} {
		var source Source
		if given := child(node, split); !isNull(given) {
			if newDecoder(origin{}).value(reflect.ValueOf(&source).Elem(), given, ""); len(source.Inputs) > 0 {
				return source.Inputs[0]
			}
		}
	}
	if sites := child(node, "sites"); sites != nil && len(sites.Content) >= 2 {
		return firstPath(sites.Content[1])
	}
	return ""
}

func hasSeparateLabels(node *yaml.Node) bool {
	return node != nil && (child(node, "inputs") != nil && child(node, "labels") != nil || slices.ContainsFunc(node.Content, hasSeparateLabels))
}
