package job

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// typed lists the keys whose bare scalar is short for {type: scalar}.
var typed = []string{"model", "strategy", "server", "staleness", "optimizer", "schedule", "partition"}

// spreadLocal lays each site's overrides over the job's local settings, so that each is whole.
func spreadLocal(root *yaml.Node) error {
	base, overrides := child(root, "local"), child(child(root, "members"), "overrides")
	if base == nil || overrides == nil || overrides.Kind != yaml.MappingNode {
		return nil
	}
	if size(base)*(len(overrides.Content)/2) > MaxNodes {
		return errTooManyNodes
	}
	for pair := range slices.Chunk(overrides.Content, 2) {
		if isNull(pair[1]) {
			pair[1] = &yaml.Node{Kind: yaml.MappingNode}
		}
		if site := pair[1]; site.Kind == yaml.MappingNode {
			put(site, &yaml.Node{Kind: yaml.ScalarNode, Value: "local", Line: pair[0].Line}, overlay(base, child(site, "local"), ""))
		}
	}
	return nil
}

func size(node *yaml.Node) int {
	total := 1
	for _, inner := range node.Content {
		total += size(inner)
	}
	return total
}

// defaultTypes holds the local settings that have a type.
var defaultTypes = map[string]string{
	"optimizer": fieldsOf(reflect.ValueOf(Optimizer{}))[0].tag.Get("default"),
	"schedule":  fieldsOf(reflect.ValueOf(Schedule{}))[0].tag.Get("default"),
}

// overlay merges two mappings of local settings; a null is as if absent. An optimizer
// or schedule of the same type merges too; one of another type starts from its own defaults.
func overlay(base, top *yaml.Node, baseType string) *yaml.Node {
	if isNull(top) {
		return base
	}
	if base == nil || base.Kind != yaml.MappingNode || top.Kind != yaml.MappingNode {
		return top
	}
	if given := child(base, "type"); !isNull(given) {
		baseType = given.Value
	}
	if given := child(top, "type"); !isNull(given) && given.Value != baseType {
		return top
	}
	merged, replaced := &yaml.Node{Kind: yaml.MappingNode}, map[string]bool{}
	for pair := range slices.Chunk(top.Content, 2) {
		name, value := pair[0].Value, pair[1]
		if isNull(value) {
			continue
		}
		if defaultType, ok := defaultTypes[name]; ok && !replaced[name] {
			value = overlay(longForm(child(base, name), "type"), longForm(value, "type"), defaultType)
		}
		if replaced[name] = true; name == "epochs" || name == "steps" {
			replaced["epochs"], replaced["steps"] = true, true
		}
		merged.Content = append(merged.Content, pair[0], value)
	}
	for pair := range slices.Chunk(base.Content, 2) {
		if !replaced[pair[0].Value] {
			merged.Content = append(merged.Content, pair...)
		}
	}
	return merged
}
