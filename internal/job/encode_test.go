package job

import (
	"strconv"
	"strings"
	"testing"
)

const everyKey = `
name: all
seed: -9007199254740993
data:
  name: heart
  version: "2026-10-01"
  format: csv
  header: [id, age, sex, cp, num]
  label: num
  task: binary
  positive: [1, 2]
  negative: [0]
  group: id
  drop: [sex]
  categorical: {cp: [1, 2], sex: null}
  missing: {age: [0, ""]}
  transform: {age: [{clip: [18, 90]}, log1p]}
  holdout: {validation: 0, test: 0.2, seed: 0}
model:
  type: network
  from: first.safetensors
  layers: [{conv2d: {filters: 2, kernel: 5, padding: 1}}, batch_norm, {group_norm: 2}, relu, {max_pool: {size: 3, stride: 1}},
           avg_pool, flatten, {dropout: 0}, {dense: 5}, leaky_relu, tanh, sigmoid]
strategy: {type: fedprox, mu: 0, sites_per_round: 2, aggregate: trimmed_mean, trim: 0.1, server: yogi}
local:
  steps: 3
  optimizer: {type: adamw, weight_decay: 0, eps: 1e-30}
  schedule: {type: exponential, every: 10, staircase: true}
  class_weight: {0: 1, 1: 5}
  keep_optimizer_state: true
evaluate: {every: 2, metrics: [auc], threshold: 0.3}
stop: {rounds: 0, updates: 9, target: {accuracy: 0.85}, patience: 3, time: 1h0m5.5s}
members:
  sites: [a, b]
  external: [c]
  quorum: 0.5
  deadline: 2h
  overrides: {a: {local: {epochs: 2, optimizer: rmsprop, class_weight: balanced}}}
simulate:
  sites: {a: {train: "{version}/a.csv", validation: v.csv}, b: {train: b.csv}, c: {test: c.csv}}
  test: {inputs: images.gz, labels: labels.gz}
  delays: [{share: 0.8, seconds: 0}, {share: 0.2, seconds: 10}]
`

func loadsBack(t testing.TB, j *Job) {
	t.Helper()
	written, err := j.YAML()
	if err != nil {
		t.Fatal(err)
	}
	back := mustParse(t, string(written))
	same(t, "the job read from\n"+string(written), back, j)
	same(t, "differences", Differences(j, back), nil)
}

func TestAWrittenJobLoadsBack(t *testing.T) {
	for _, content := range []string{
		everyKey, linear, averaged, "model: network", "model: {type: network, layers: []}",
		linear + "data: {categorical: [b, a]}", linear + "data: {categorical: [], missing: {a: }, drop: []}",
		linear + "simulate: {train: a, partition: {type: classes, seed: 0}}",
		linear + "simulate: {train: a, partition: {type: column, column: c}}",
	} {
		loadsBack(t, mustParse(t, content))
	}
	loadsBack(t, mustParse(t, averaged).Settled("y", Binary, 4))
}

func TestOddNamesLoadBack(t *testing.T) {
	const template = `
name: NAME
model: linear
strategy: fedavg
data: {label: NAME, use: [NAME], categorical: {NAME: [NAME]}, missing: {NAME: NAME}}
local: {class_weight: {NAME: 2}}
members: {sites: [NAME], overrides: {NAME: {local: {epochs: 2}}}}
simulate: {sites: {NAME: {train: NAME}}}`
	for _, name := range []string{
		"null", "~", "1", "1.0", "0x10", "true", "no", "2026-10-01", "a: b", "a, b", "a #b", "#a", "- a", "[a]", "{a}", "*a", "&a", "!a", "<<",
		">50K", "?", "|", "---", "'", `"`, `\`, " a ", "a\nb", "a\n", "\ta", "a.b", "type", "Zürich", "東京", "\x1b[0m", strings.Repeat("long ", 60),
	} {
		j := mustParse(t, strings.ReplaceAll(template, "NAME", strconv.Quote(name)))
		same(t, "label", j.Data.Label, name)
		same(t, "epochs at the site", j.LocalAt(name).Epochs, 2)
		loadsBack(t, j)
	}
}

func TestAWrittenJobShowsItsDefaults(t *testing.T) {
	written, err := mustParse(t, averaged).YAML()
	same(t, "error", err, nil)
	for _, want := range []string{"rounds: 50", "batch_size: 32", "learning_rate: 0.05", "deadline: 10m\n", "l2: 0.0001"} {
		if !strings.Contains(string(written), want) {
			t.Errorf("%q is not in:\n%s", want, written)
		}
	}
}

func TestDifferences(t *testing.T) {
	j := mustParse(t, everyKey)
	for set, want := range map[string][]string{
		"local.batch_size=32":              nil,
		"stop.rounds=3":                    {"stop.rounds"},
		"stop.patience=null":               {"stop.patience"},
		"stop.target.auc=0.9":              {"stop.target.auc"},
		"model.layers.8.dense=6":           {"model.layers"},
		"simulate.sites.b.train=other.csv": {"simulate.sites.b.train"},
		"local.batch_size=8":               {"local.batch_size", "members.overrides.a.local.batch_size"},
	} {
		changed := mustParse(t, everyKey, set)
		same(t, set, Differences(j, changed), want)
		same(t, set+", the other way", Differences(changed, j), want)
	}
}
