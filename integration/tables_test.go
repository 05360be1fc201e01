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
