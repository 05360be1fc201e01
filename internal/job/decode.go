package job

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// decoder fills the job's types from YAML nodes, and gathers every fault instead of stopping at the first.
type decoder struct {
	origin
	problems []problem
	blanks   []string // the keys that are written without a value
}

type problem struct {
	line      int
	key, text string
	node      *yaml.Node
}

func newDecoder(o origin) *decoder {
	o.nodes = map[string]*yaml.Node{}
	return &decoder{origin: o}
}

// errorf notes a fault, unless the key or one around it has one already, of which this would be an echo.
func (d *decoder) errorf(key, format string, args ...any) {
	const most = 50
	if len(d.problems) < most && !d.failed(key) {
		d.problems = append(d.problems, problem{d.line(key), key, d.sprintf(key, format, args...), d.nodes[key]})
	}
}

func (d *decoder) failed(key string) bool {
	return slices.ContainsFunc(d.problems, func(p problem) bool { return p.key == key || strings.HasPrefix(key, p.key+".") })
}

func (d *decoder) expected(key, what string, found *yaml.Node) {
	description := map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list"}[found.Kind]
	switch {
	case description != "":
	case isNull(found):
		description = "nothing"
	case found.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		description = "the text " + fault.Quote(found.Value)
	default:
		description = fault.Quote(found.Value)
	}
	d.errorf(key, "expected %s, found %s", what, description)
}

func (d *decoder) err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(d.problems, func(a, b problem) int { return a.line - b.line })
	var lines []string
	told := map[*yaml.Node]bool{} // each override repeats the faults of the job's local settings
	for _, p := range d.problems {
		if p.node == nil || !told[p.node] {
			lines, told[p.node] = append(lines, p.text), true
		}
	}
	return fault.Input("%s", strings.Join(lines, "\n"))
}

func (d *decoder) value(v reflect.Value, node *yaml.Node, key string) {
	switch target := v.Addr().Interface().(type) {
	case custom:
		target.decode(d, node, key)
		return
	case choice:
		d.choice(v, node, key)
		return
	case *time.Duration:
		duration, err := ParseDuration(node.Value)
		if *target = duration; err != nil || duration <= 0 {
			d.expected(key, "a length of time such as 90s, 10m or 2h", node)
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem(), node, key)
	case reflect.Struct:
		d.structure(v, node, key)
	case reflect.Slice:
		d.list(v, node, key)
	case reflect.Map:
		d.mapping(v, node, key)
	default:
		d.scalar(v, node, key)
	}
}

func (d *decoder) scalar(v reflect.Value, node *yaml.Node, key string) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	isNumber := err == nil && node.Style == 0 && math.Abs(number) <= math.MaxFloat32
	switch v.Kind() {
	case reflect.String:
		if node.Kind != yaml.ScalarNode || node.Value == "" && isNull(node) {
			d.expected(key, "text", node)
		}
		v.SetString(node.Value)
	case reflect.Bool:
		word := strings.ToLower(node.Value)
		if word != "true" && word != "false" {
			d.expected(key, "true or false", node)
		}
		v.SetBool(word == "true")
	case reflect.Float64:
		if !isNumber {
			d.expected(key, "a number", node)
		}
		v.SetFloat(number)
	default:
		whole, err := strconv.ParseInt(node.Value, 10, 64)
		if err != nil {
			whole, isNumber = int64(number), isNumber && number == math.Trunc(number) && math.Abs(number) < 1<<53
		}
		if !isNumber || v.OverflowInt(whole) {
			d.expected(key, "a whole number", node)
		}
		v.SetInt(whole)
	}
}

// list takes a lone item as a list of one.
func (d *decoder) list(v reflect.Value, node *yaml.Node, key string) {
	if isNull(node) {
		return
	}
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemKey := join(key, strconv.Itoa(i))
		d.nodes[itemKey] = item
		d.value(v.Index(i), item, itemKey)
	}
}

func (d *decoder) mapping(v reflect.Value, node *yaml.Node, key string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(node, key) {
		element := reflect.New(v.Type().Elem()).Elem()
		d.value(element, e.value, join(key, e.name))
		v.SetMapIndex(reflect.ValueOf(e.name), element)
	}
}

type entry struct {
	name  string
	value *yaml.Node
}

// entries lists a mapping's keys and notes where each stands.
func (d *decoder) entries(node *yaml.Node, key string) (entries []entry) {
	if node.Kind != yaml.MappingNode {
		if !isNull(node) {
			d.expected(key, "a mapping such as {key: value}", node)
		}
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		if pair[0].Kind != yaml.ScalarNode {
			d.expected(key, "a word as a key", pair[0])
			continue
		}
		d.nodes[join(key, name)] = pair[0]
		if seen[name] {
			d.errorf(join(key, name), "this key stands twice; keep one")
			continue
		}
		seen[name] = true
		entries = append(entries, entry{name, pair[1]})
	}
	return entries
}

// known returns the entries that name one of the fields, and reports the others.
func (d *decoder) known(fields []field, node *yaml.Node, key string) map[string]*yaml.Node {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.key
	}
	given := map[string]*yaml.Node{}
	for _, e := range d.entries(node, key) {
		if slices.Contains(names, e.name) {
			given[e.name] = e.value
		} else {
			d.errorf(join(key, e.name), "unknown key %s; %s", fault.Quote(e.name), fault.Suggest(e.name, names))
		}
	}
	return given
}

func (d *decoder) structure(v reflect.Value, node *yaml.Node, key string) {
	fields := fieldsOf(v)
	if short := slices.IndexFunc(fields, func(f field) bool { return f.is("short") }); short >= 0 {
		if node = longForm(node, fields[short].key); node.Kind == yaml.SequenceNode && fields[short].value.Kind() == reflect.Slice {
			node = wrap(node, fields[short].key)
		}
	}
	given := d.known(fields, node, key)
	for _, f := range fields {
		fieldKey, node := join(key, f.key), given[f.key]
		if node != nil && isNull(node) {
			switch d.blanks = append(d.blanks, fieldKey); {
			case f.is("filled"):
				d.errorf(fieldKey, "is blank; list what is allowed, or remove it to allow all")
			case f.is("protects") && node.Value == "":
				d.errorf(fieldKey, "is blank; give it a value, or remove it to do without that protection")
			}
		}
		if isNull(node) {
			delete(d.nodes, fieldKey)
		}
		switch {
		case !f.appliesTo(fields):
			if !isNull(node) && !d.failed(join(key, "type")) {
				d.errorf(fieldKey, "does not apply to type %s, only to %s; remove it", fields[0].value, fault.List(f.words("when")))
			}
		case !isNull(node):
			d.value(f.value, node, fieldKey)
			d.check(f, fieldKey)
		case f.is("required"):
			d.errorf(fieldKey, "%s", missing(f))
		case f.tag.Get("default") != "":
			d.value(f.value, scalarNode(f.tag.Get("default")), fieldKey)
		case f.value.Kind() == reflect.Struct:
			d.structure(f.value, nullNode, fieldKey)
		}
	}
}

func missing(f field) string {
	if f.key == "model" {
		return "is missing; add one, such as model: {type: linear}"
	}
	if words := f.words("oneof"); len(words) > 0 {
		return "is missing; choose from " + fault.List(words)
	}
	return "is missing; add it"
}

func (d *decoder) check(f field, key string) {
	if words := f.words("oneof"); len(words) > 0 && !slices.Contains(words, f.value.String()) {
		d.errorf(key, "unknown value %s; %s", fault.Quote(f.value.String()), fault.Suggest(f.value.String(), words))
	}
	if need := f.outOfRange(); need != "" {
		d.errorf(key, "must be %s, not %s", need, fmt.Sprint(reflect.Indirect(f.value)))
	}
}

func (d *decoder) choice(v reflect.Value, node *yaml.Node, key string) {
	if node.Kind == yaml.ScalarNode && !isNull(node) {
		node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{node, nullNode}}
	}
	if node.Kind != yaml.MappingNode || len(node.Content) != 2 {
		d.expected(key, "one name, or one name with its settings as in {name: settings}", node)
		return
	}
	fields := fieldsOf(v)
	given := d.known(fields, node, key)
	for _, f := range fields {
		if settings, ok := given[f.key]; ok {
			d.value(f.value, settings, join(key, f.key))
		}
	}
}
