package job

import "testing"

func TestSetMeansTheEditedFile(t *testing.T) {
	const layers = "model: {type: network, layers: [{dense: 4}, relu]}"
	for _, c := range []struct {
		name, content string
		sets          []string
		want          string
	}{
		{"replaces a value", averaged + "stop: {rounds: 5, patience: 2}", []string{"stop.rounds=7"}, averaged + "stop: {rounds: 7, patience: 2}"},
		{"replaces a mapping whole", averaged + "stop: {rounds: 5, patience: 2}", []string{"stop={rounds: 7}"}, averaged + "stop: {rounds: 7}"},
		{"makes parents", averaged + "local:", []string{"local.optimizer.momentum=0.9"}, averaged + "local: {optimizer: {momentum: 0.9}}"},
		{"fills an empty file", "", []string{"model=linear"}, linear},
		{"takes YAML", averaged, []string{"data.use=[a, 'b, c']", "data.label=x=y"}, averaged + "data: {use: [a, 'b, c'], label: x=y}"},
		{"the last wins", averaged, []string{"seed=2", "seed=3"}, averaged + "seed: 3"},
		{"builds on an earlier one", averaged, []string{"stop={rounds: 7}", "stop.patience=2"}, averaged + "stop: {rounds: 7, patience: 2}"},
		{"a list position", layers, []string{"model.layers.1=tanh", "model.layers.0.dense=8"}, "model: {type: network, layers: [{dense: 8}, tanh]}"},
		{"opens a short form", linear + "strategy: fedprox", []string{"strategy.mu=1", "model.l1=2"}, "model: {type: linear, l1: 2}\nstrategy: {type: fedprox, mu: 1}"},
		{"null restores the default", averaged + "stop: {rounds: 5, patience: 2}", []string{"stop.rounds=null", "stop.patience="}, averaged},
		{"null makes way", averaged + "local: {epochs: 2}", []string{"local.epochs=null", "local.steps=3"}, averaged + "local: {steps: 3}"},
		{"leaves an alias alone", averaged + "simulate: {sites: {a: &s {train: x}, b: *s}}", []string{"simulate.sites.a.train=y"},
			averaged + "simulate: {sites: {a: {train: y}, b: {train: x}}}"},
		{"reaches the overrides", averaged + "members: {overrides: {a: {local: {epochs: 2}}}}", []string{"local.batch_size=4"},
			averaged + "local: {batch_size: 4}\nmembers: {overrides: {a: {local: {epochs: 2, batch_size: 4}}}}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			same(t, "job", mustParse(t, c.content, c.sets...), mustParse(t, c.want))
		})
	}
}

func TestFaultsInASetNameIt(t *testing.T) {
	for set, want := range map[string]string{
		"seed":                 "expected KEY=VALUE",
		"=1":                   "expected KEY=VALUE",
		"stop..rounds=1":       "expected KEY=VALUE",
		"data.use=[a":          "not valid YAML",
		"stop.round=1":         `stop.round: unknown key "round"; did you mean "rounds"?`,
		"stop.rounds=2.7":      "stop.rounds: expected a whole number",
		"stop={rounds: -1}":    "stop.rounds: must be at least 0",
		"seed.low=1":           "seed holds one value, not keys",
		"model.layers.1=relu":  `model.layers is a list of 1, so "1" must be a position counted from 0`,
		"model.layers.-1=relu": "model.layers is a list of 1",
		"model.layers.x=relu":  "model.layers is a list of 1",
		"model.layers.0=rellu": "model.layers.0.rellu: unknown key",
	} {
		_, err := parse("seed: 1\nmodel: {type: network, layers: [relu]}", "name=fine", set)
		refused(t, err, "--set "+set+": "+want)
	}
}

func TestAnOverrideIsLaidOverTheJobsSettings(t *testing.T) {
	for _, c := range []struct{ name, local, override, want string }{
		{"one key", "{epochs: 3, batch_size: 8}", "{local: {batch_size: 4}}", "{epochs: 3, batch_size: 4}"},
		{"no settings in the job", "null", "{local: {batch_size: 4}}", "{batch_size: 4}"},
		{"an empty override", "{epochs: 3}", "{}", "{epochs: 3}"},
		{"a null override", "{epochs: 3}", "null", "{epochs: 3}"},
		{"null keys", "{epochs: 3, class_weight: balanced}", "{local: {steps: null, class_weight: null}}", "{epochs: 3, class_weight: balanced}"},
		{"steps for epochs", "{epochs: 3}", "{local: {steps: 5}}", "{steps: 5}"},
		{"epochs for steps", "{steps: 5}", "{local: {epochs: 3}}", "{epochs: 3}"},
		{"a setting of the optimizer", "{optimizer: adam}", "{local: {optimizer: {beta1: 0.5}}}", "{optimizer: {type: adam, beta1: 0.5}}"},
		{"the same type", "{optimizer: {type: adam, beta1: 0.5}}", "{local: {optimizer: adam}}", "{optimizer: {type: adam, beta1: 0.5}}"},
		{"the default type", "{optimizer: {learning_rate: 3}}", "{local: {optimizer: {type: sgd, momentum: 0.5}}}", "{optimizer: {learning_rate: 3, momentum: 0.5}}"},
		{"another type", "{optimizer: {learning_rate: 3, momentum: 0.5}}", "{local: {optimizer: adam}}", "{optimizer: adam}"},
		{"a schedule", "{schedule: {type: exponential, every: 5}}", "{local: {schedule: {rate: 0.5}}}", "{schedule: {type: exponential, every: 5, rate: 0.5}}"},
		{"class weights go whole", "{class_weight: {0: 2}}", "{local: {class_weight: {1: 5}}}", "{class_weight: {1: 5}}"},
		{"no class weights", "{class_weight: balanced}", "{local: {class_weight: {}}}", "{class_weight: {}}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			plain := averaged + "local: " + c.local
			j := mustParse(t, plain+"\nmembers: {overrides: {st.mary: "+c.override+"}}")
			same(t, "at the site", *j.LocalAt("st.mary"), mustParse(t, averaged+"local: "+c.want).Local)
			same(t, "elsewhere", *j.LocalAt("other"), mustParse(t, plain).Local)
			loadsBack(t, j)
		})
	}
}

func TestOnlyLocalSettingsCanBeOverridden(t *testing.T) {
	_, err := parse(network + "local: {epochs: 2}\nmembers: {overrides: {a: {batch_size: 4}}}")
	refused(t, err, `job.yaml:3: members.overrides.a.batch_size: unknown key "batch_size"; choose from local`)
}
