package job

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Loss is the metric of a trainer's that patience and a target of TrainLoss read.
const Loss = "loss"

// HasTrainer reports whether the model is a site's own script, so that Consort knows only its tensors.
func (j *Job) HasTrainer() bool { return j.Model.Type == Python }

// Settings are free values for a trainer, as JSON.
type Settings json.RawMessage

func (s *Settings) decode(d *decoder, node *yaml.Node, key string) {
	if node.Kind != yaml.MappingNode {
		d.expected(key, "a mapping such as {width: 64}", node)
		return
	}
	*s, _ = json.Marshal(d.free(node, key)) // it holds only what JSON can
}

// free reads any value, by the core schema of YAML 1.2.
func (d *decoder) free(node *yaml.Node, key string) any {
	switch {
	case node.Kind == yaml.MappingNode:
		values := map[string]any{}
		for _, e := range d.entries(node, key) {
			values[e.name] = d.free(e.value, join(key, e.name))
		}
		return values
	case node.Kind == yaml.SequenceNode:
		values := []any{}
		for i, item := range node.Content {
			values = append(values, d.free(item, join(key, strconv.Itoa(i))))
		}
		return values
	case isNull(node):
		return nil
	case node.Style != 0:
		return node.Value
	case node.ShortTag() == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case node.ShortTag() != "!!int" && node.ShortTag() != "!!float":
		return node.Value
	}
	if whole, err := strconv.ParseInt(strings.ReplaceAll(node.Value, "_", ""), 10, 64); err == nil {
		return whole
	}
	var number float64
	if node.Decode(&number) != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		d.expected(key, "a finite number, or text in quotes", node)
		return nil
	}
	text := strconv.FormatFloat(number, 'g', -1, 64)
	if node.ShortTag() == "!!float" && !strings.ContainsAny(text, ".e") {
		text += ".0" // Python tells 1.0 from 1
	}
	return json.Number(text)
}

func (s *Settings) plain() any {
	decoder := json.NewDecoder(strings.NewReader(string(*s)))
	decoder.UseNumber()
	var values any
	_ = decoder.Decode(&values) // decode has made it
	return freeNode(values)
}

func freeNode(value any) *yaml.Node {
	var content []*yaml.Node
	switch value := value.(type) {
	case map[string]any:
		for _, name := range sortedKeys(value) {
			content = append(content, freeNode(name), freeNode(value[name]))
		}
		return collection(yaml.MappingNode, content)
	case []any:
		for _, item := range value {
			content = append(content, freeNode(item))
		}
		return collection(yaml.SequenceNode, content)
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	}
	text, _ := json.Marshal(value)
	return scalarNode(string(text))
}

// JSON holds the optimizer's type, and the settings that apply to it. A trainer gets the learning rate by round.
func (o Optimizer) JSON() json.RawMessage {
	values, fields := map[string]any{}, fieldsOf(reflect.ValueOf(o))
	for _, f := range fields {
		if f.appliesTo(fields) && f.key != "learning_rate" && f.key != "damped" {
			values[f.key] = f.value.Interface()
		}
	}
	content, _ := json.Marshal(values) // its numbers are finite
	return content
}

// unusedByTrainer lists the keys that are a trainer's own business. Those that say how to read a file serve the simulator to deal it out.
func (j *Job) unusedByTrainer() []string {
	keys := []string{
		"local.class_weight", "local.keep_optimizer_state", "local.optimizer.damped", "evaluate.metrics", "evaluate.threshold",
		"data.negative", "data.use", "data.drop", "data.categorical", "data.missing", "data.transform", "data.width",
	}
	if j.Simulate.Train == nil {
		keys = append(keys, "data.image", "data.format", "data.sheet", "data.decimal", "data.dates", "data.earliest_year", "data.header", "data.label", "data.task", "data.positive", "data.group", "data.holdout")
	}
	return keys
}

const notForTrainer = "does not apply to a python model, whose trainer reads, trains and scores; remove it, or pass it in model.settings"

func (j *Job) validateTrainer(d *decoder) {
	if !j.HasTrainer() {
		return
	}
	for _, key := range j.unusedByTrainer() {
		if j.Given(key) {
			d.errorf(key, notForTrainer)
		}
	}
	keys, sources := j.sources()
	for i, source := range sources {
		if len(source.Inputs) > 1 {
			d.errorf(keys[i], "lists several paths, and a trainer is given one; name their folder, or a pattern")
		}
	}
	sim := &j.Simulate
	for i, fault := range sim.Faults {
		if fault.Type == FlipLabels {
			d.errorf("simulate.faults."+strconv.Itoa(i)+".type", "flip_labels is not simulated for a python model, whose trainer reads the labels; remove it")
		}
	}
	if sim.Train != nil {
		return
	}
	for i, delay := range sim.Delays {
		if delay.Rows > 0 {
			d.errorf("simulate.delays."+strconv.Itoa(i)+".rows", "needs the sites' rows, which for a python model are known only if simulate.train is dealt out; remove it")
		}
	}
	if sim.Partition != nil && (sim.Partition.Type != "iid" || sim.Sites != nil) {
		d.errorf("simulate.partition", "deals out simulate.train, which is missing; add it, or give only partition: {sites: N} if the trainer finds its own rows")
	}
}
