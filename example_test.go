package consort_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/consort-fl/consort"
)

// Four clinics train a network on generated patients, and it scores two new ones.
func Example() {
	ctx := context.Background()
	job, err := consort.LoadJob(ctx, "examples/clinics/job.yaml", nil)
	if err != nil {
		log.Fatal(err)
	}
	result, err := consort.Simulate(ctx, job, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d rounds, test AUC %.1f\n", result.Rounds, result.Test["auc"])

	predictions, err := result.Model.Predict(ctx,
		[]string{"age", "sex", "bmi", "systolic", "hba1c", "smoking", "prior_stays"},
		[][]string{
			{"35", "female", "24", "115", "", "never", "0"},
			{"81", "male", "34", "165", "8.1", "current", "3"},
		})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range predictions {
		fmt.Printf("readmitted: %s, risk %.1f\n", p.Class, p.Probabilities[1])
	}
	// Output:
	// 100 rounds, test AUC 0.8
	// readmitted: no, risk 0.0
	// readmitted: yes, risk 1.0
}

func ExampleLoadJob() {
	_, err := consort.LoadJob(context.Background(), "examples/clinics/job.yaml", &consort.JobOptions{Set: []string{"stop.ruonds=3"}})
	fmt.Println(errors.Is(err, consort.ErrInput))
	fmt.Println(err)
	// Output:
	// true
	// --set stop.ruonds=3: stop.ruonds: unknown key "ruonds"; did you mean "rounds"?
}

func ExampleLoadModel() {
	ctx := context.Background()
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	job, err := consort.LoadJob(ctx, "examples/clinics/job.yaml", &consort.JobOptions{Set: []string{"model={type: linear}"}})
	if err == nil {
		_, err = consort.Simulate(ctx, job, &consort.SimulateOptions{Out: folder})
	}
	if err != nil {
		fmt.Println(err)
		return
	}

	model, err := consort.LoadModel(ctx, filepath.Join(folder, "model.safetensors"))
	if err != nil {
		fmt.Println(err)
		return
	}
	predictions, err := model.PredictFile(ctx, "examples/clinics/new-patients.csv", nil)
	fmt.Println(model.Classes(), len(predictions), err)
	// Output: [no yes] 4 <nil>
}
