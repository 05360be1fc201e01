package job

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// Variant is a named list of settings, each as --set takes it.
type Variant struct {
	Name string
	Set  []string
}

// LoadVariants reads a mapping from names to mappings of keys and values, in the file's order.
func LoadVariants(path string) (variants []Variant, err error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = Decode(path, content, (*variantList)(&variants), func(errorf func(key, format string, args ...any)) {
		if variants == nil {
			errorf("", "has no variant; write one to a line, such as quick: {stop.rounds: 5}")
		}
	})
	return variants, err
}

type variantList []Variant

func (l *variantList) decode(d *decoder, node *yaml.Node, key string) {
	for _, named := range d.entries(node, key) {
		variant := Variant{Name: named.name}
		for _, setting := range d.entries(named.value, named.name) {
			variant.Set = append(variant.Set, setting.name+"="+oneLine(setting.value))
		}
		*l = append(*l, variant)
	}
}

func (l *variantList) plain() any { return []Variant(*l) }

func oneLine(node *yaml.Node) string {
	var flatten func(node *yaml.Node) *yaml.Node
	flatten = func(node *yaml.Node) *yaml.Node {
		flat := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value, Style: node.Style&^(yaml.LiteralStyle|yaml.FoldedStyle) | yaml.FlowStyle}
		for _, inner := range node.Content {
			flat.Content = append(flat.Content, flatten(inner))
		}
		return flat
	}
	content, _ := yaml.Dump(flatten(node), yaml.WithLineWidth(-1)) // it has been read as YAML
	return strings.TrimSpace(string(content))
}

// SplitValues cuts YAML values at the commas between them.
func SplitValues(text string) (values []string, err error) {
	list, err := parseYAML([]byte("[" + text + "\n]")) // on a line of its own, so that no comment can hide it
	if err != nil || list.Kind != yaml.SequenceNode {
		return nil, fault.Input("not a list of YAML values; check its commas, brackets and quotes")
	}
	for _, value := range list.Content {
		if slices.Contains(values, oneLine(value)) {
			return nil, fault.Input("it lists %s twice; keep one", fault.Printable(oneLine(value)))
		}
		values = append(values, oneLine(value))
	}
	return values, nil
}
