package job

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

var nullNode = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}

func isNull(node *yaml.Node) bool { return node == nil || node.Tag == "!!null" }

func scalarNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func join(key, child string) string {
	if key == "" {
		return child
	}
	return key + "." + child
}

// child returns the value of a mapping's key, or nil.
func child(mapping *yaml.Node, name string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[1]
		}
	}
	return nil
}

// put sets a mapping's key.
func put(mapping, name, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name.Value {
			pair[0], pair[1] = name, value
			return
		}
	}
	mapping.Content = append(mapping.Content, name, value)
}

// remove deletes a key that lies within some others, if it is there.
func remove(mapping *yaml.Node, names ...string) {
	for _, name := range names[:len(names)-1] {
		mapping = child(mapping, name)
	}
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == names[len(names)-1] {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// longForm turns a bare scalar into a mapping of one key. Other nodes pass through.
func longForm(node *yaml.Node, key string) *yaml.Node {
	if isNull(node) || node.Kind != yaml.ScalarNode {
		return node
	}
	return wrap(node, key)
}

func wrap(node *yaml.Node, key string) *yaml.Node {
	name := &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: node.Line}
	return &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{name, node}}
}

// origin remembers where each given key stands. A node's Line is its line in
// the file or, when negative, counts the --set that it came from.
type origin struct {
	file  string
	sets  []string
	nodes map[string]*yaml.Node

	defaultStrategy bool
}

func (o *origin) given(key string) bool { return o.nodes[key] != nil }

// line finds the key or, failing that, the nearest one around it.
func (o *origin) line(key string) int {
	for !o.given(key) {
		dot := strings.LastIndexByte(key, '.')
		if dot < 0 {
			return 0
		}
		key = key[:dot]
	}
	return o.nodes[key].Line
}

func (o *origin) sprintf(key, format string, args ...any) string {
	where := o.file
	if line := o.line(key); line > 0 {
		where = fmt.Sprintf("%s:%d", o.file, line)
	} else if line < 0 {
		where = "--set " + shownSet(o.sets[-line-1])
	}
	if key != "" {
		where += ": " + fault.Printable(key)
	}
	return where + ": " + fmt.Sprintf(format, args...)
}

func textOf(node *yaml.Node) string {
	if isNull(node) {
		return ""
	}
	return node.Value
}
