package job

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// set applies "a.b=VALUE" to a job's tree, making missing parents. The nodes that it adds get the given line.
func set(root *yaml.Node, assignment string, line int) error {
	key, text, ok := strings.Cut(assignment, "=")
	names := strings.Split(strings.TrimSpace(key), ".")
	if !ok || slices.Contains(names, "") {
		return errors.New("expected KEY=VALUE, such as stop.rounds=10")
	}
	value, err := parseYAML([]byte(text))
	if err != nil {
		return err
	}
	if value = withLine(value, line); isNull(value) {
		value.Value = strings.TrimSpace(text) // which tells null from a blank
	}

	parent := root
	for i, name := range names {
		last := i == len(names)-1
		if parent.Kind == yaml.SequenceNode {
			index, err := strconv.Atoi(name)
			if err != nil || index < 0 || index >= len(parent.Content) {
				return fmt.Errorf("%s is a list of %d, so %s must be a position counted from 0",
					strings.Join(names[:i], "."), len(parent.Content), fault.Quote(name))
			}
			if last {
				parent.Content[index] = value
			}
			parent = parent.Content[index]
		} else {
			next := child(parent, name)
			if last {
				next = value
			} else if isNull(next) {
				next = &yaml.Node{Kind: yaml.MappingNode}
			}
			if next != child(parent, name) {
				put(parent, &yaml.Node{Kind: yaml.ScalarNode, Value: name, Line: line}, next)
			}
			parent = next
		}
		if !last && parent.Kind == yaml.ScalarNode {
			if !slices.Contains(typed, name) {
				return fmt.Errorf("%s holds one value, not keys; set all of it", strings.Join(names[:i+1], "."))
			}
			short := *parent
			*parent = *longForm(&short, "type")
		}
	}
	return nil
}

func withLine(node *yaml.Node, line int) *yaml.Node {
	clone := *node
	clone.Line = line
	for i, inner := range clone.Content {
		clone.Content[i] = withLine(inner, line)
	}
	return &clone
}

// Overlay adds a setting to earlier ones. If it is a section, the keys that they set inside it stay, unless it gives those itself.
func Overlay(earlier []string, setting string) []string {
	section, text, _ := strings.Cut(setting, "=")
	value, _ := parseYAML([]byte(text)) // loading the job says what is wrong
	var before, after []string
	for _, set := range earlier {
		key, _, _ := strings.Cut(set, "=")
		if inner, isInside := strings.CutPrefix(strings.TrimSpace(key), section+"."); !isInside {
			before = append(before, set)
		} else if hasRoom(section[strings.LastIndexByte(section, '.')+1:], value, inner) {
			after = append(after, set)
		}
	}
	return slices.Concat(before, []string{setting}, after)
}

// hasRoom reports whether a section's value has keys, and lacks the one at a path.
func hasRoom(section string, value *yaml.Node, path string) bool {
	if slices.Contains(typed, section) {
		value = longForm(value, "type")
	}
	if value == nil || value.Kind != yaml.MappingNode {
		return false
	}
	name, rest, goesOn := strings.Cut(path, ".")
	return child(value, name) == nil || goesOn && hasRoom(name, child(value, name), rest)
}
