//go:build integration && realdata

package integration

import (
	"fmt"
	"path/filepath"
	"testing"
)

// Pooled logistic regression in scikit-learn reaches about 0.89 on such splits.
func TestHeartStudyTrainsWellOnEveryDefault(t *testing.T) {
	data := filepath.Join(needs(t, "CONSORT_DATA"), "heart")
	for _, set := range []string{
		"strategy=fedavg", "strategy=fedprox", "strategy.aggregate=median", "strategy.aggregate=trimmed_mean", "model=network",
		"strategy.server=adam", "strategy.server=yogi", "strategy.server=adagrad", "local.schedule=cosine",
		"local.optimizer=adam", "local.optimizer=adamw", "local.optimizer=adagrad", "local.optimizer=adadelta", "local.optimizer=rmsprop",
	} {
		mean := 0.0
		for seed := range 5 {
			mean += simulate(t, "heart.yaml", data, "", "strategy=fedavg", set, fmt.Sprint("data.holdout.seed=", seed)).Test["auc"] / 5
		}
		if t.Logf("%s: mean AUC %.4f", set, mean); mean < 0.85 {
			t.Error("too low")
		}
	}
}

// The floors sit a little under what XGBoost (0.927) and scikit-learn (0.913 and 0.906) reach on the pooled rows.
func TestCensusIncomes(t *testing.T) {
	data := filepath.Join(needs(t, "CONSORT_DATA"), "adult")
	for model, floor := range map[string]float64{"boost": 0.924, "forest": 0.91, "linear": 0.9} {
		result := simulate(t, "clinics/job.yaml", data, "", "model="+model, "stop=null", "simulate={train: adult.data, test: adult.test}",
			`data={positive: [">50K", ">50K."], holdout: {validation: 0}}`)
		if auc := result.Test["auc"]; auc < floor {
			t.Errorf("%s: AUC %v", model, auc)
		}
	}
}
