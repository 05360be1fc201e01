//go:build record && linux

package promises

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/demo"
)

var record = flag.String("record", "", "the `VERSION` for which to add a file to stored/")

// A run names its data by whole paths. These stay the same wherever it is unpacked.
const (
	onClinics  = "\nsimulate: {sites: {east: {train: /proc/self/cwd/east.csv}, south: {train: /proc/self/cwd/south.csv}, west: {train: /proc/self/cwd/west.csv}}}\n"
	readmitted = "\ndata: {name: clinics, label: readmitted, group: patient}" + onClinics
)

var jobs = map[string]string{
	"linear":  "model: linear" + readmitted,
	"network": "model: {type: network, layers: [{dense: 4}, batch_norm, tanh]}\nlocal: {optimizer: adam, keep_optimizer_state: true}\nstop: {rounds: 40}" + readmitted,
	"masked":  "model: linear\nstrategy: scaffold\nprivacy: {secure_aggregation: true}\nstop: {rounds: 30}" + readmitted,
	"boost":   "model: {type: boost, trees: 30, depth: 2}" + readmitted,
	"forest":  "model: {type: forest, trees: 80, depth: 2}\ndata: {label: bmi, group: patient, drop: readmitted}" + onClinics,
	"classes": "model: {type: boost, trees: 3, depth: 2}\ndata: {label: smoking, group: patient, drop: readmitted}" + onClinics,
	"ring":    "model: linear\nstrategy: ring\nstop: {rounds: 40}" + readmitted,
	"lighter": "model: {type: network, layers: [{dense: 8}, relu]}\nprune: {fraction: 0.5, level: 1}\nstop: {rounds: 30}" + readmitted,
	"fedbuff": "model: linear\nstrategy: fedbuff\nstop: {rounds: 40}" + readmitted,
	"sparse":  "model: linear\nstrategy: {type: parameter_server, checkpoint_every: 1ms}\nstop: {rounds: 40}\nsimulate: {train: /proc/self/cwd/clicks.svm, partition: {sites: 2}}",
	"images":  "model: {type: network, layers: [{conv2d: 2}, relu, max_pool, group_norm]}\nstop: {rounds: 2}\nsimulate: {train: {inputs: /proc/self/cwd/images.idx, labels: /proc/self/cwd/labels.idx}}",
}

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Fatal("give -record VERSION")
	}
	target, err := filepath.Abs(filepath.Join("stored", *record+".zip"))
	check(t, err)
	t.Chdir(t.TempDir())
	writeData(t)
	recordTrainer(t)
	for name, text := range jobs {
		input := map[string]string{"sparse": "few.svm", "images": "images.idx"}[name]
		if input == "" {
			input = "new-patients.csv"
		}
		write(t, name+".yaml", text)
		consort(t, "simulate "+name+".yaml --out runs/"+name)
		write(t, "expected/"+name+".input", input)
		write(t, "expected/"+name+".csv", consort(t, "predict runs/"+name+" "+input))
	}
	for _, name := range []string{"network", "boost", "masked", "fedbuff", "sparse", "linear", "forest", "ring", "lighter"} {
		interrupt(t, name)
	}
	write(t, "pruned.yaml", "model: {type: network, layers: [{dense: 8}, relu]}\nprune: {fraction: 0.5, levels: 2}\nstop: {rounds: 3, target: {auc: 0.99}}"+readmitted)
	consort(t, trainAgent+" --episodes 2")
	write(t, "noised.yaml", "model: linear\nprivacy: {differential: {epsilon: 2}}\nstop: {rounds: 40}\ndata: {label: readmitted, use: age, bounds: {age: [18, 100]}}"+onClinics)
	interrupt(t, "noised")
	for _, study := range studies {
		consort(t, study)
	}
	recordFederation(t)

	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(".")))
	check(t, archive.Close())
	check(t, file.Close())
}

func writeData(t *testing.T) {
	check(t, demo.WriteClinics("."))
	const images, side = 40, 6
	random, pixels, labels, clicks := rand.New(rand.NewPCG(1, 2)), make([]byte, images*side*side), make([]byte, images), ""
	for i := range pixels {
		labels[i/side/side] = byte(i / side / side % 3)
		pixels[i] = byte(random.IntN(80)) + 80*labels[i/side/side]
	}
	for name, array := range map[string]struct {
		shape  []uint32
		values []byte
	}{"images.idx": {[]uint32{images, side, side}, pixels}, "labels.idx": {[]uint32{images}, labels}} {
		header := bytes.NewBuffer([]byte{0, 0, 8, byte(len(array.shape))})
		check(t, binary.Write(header, binary.BigEndian, array.shape))
		write(t, name, header.String()+string(array.values))
	}
	for row := range 200 {
		first := 1 + random.IntN(10)
		if clicks += fmt.Sprintf("%d %d:1 %d:0.5\n", (first+random.IntN(4))/8%2, first, 11+random.IntN(30)); row == 4 {
			write(t, "few.svm", clicks)
		}
	}
	write(t, "clicks.svm", clicks)
}

// recordTrainer needs a python3 that can import consort.
func recordTrainer(t *testing.T) {
	write(t, "train.py", `#!/usr/bin/env python3
import consort, numpy
for task in consort.tasks():
    if task.kind == "init":
        task.reply(weights={"w": numpy.arange(3, dtype="float32")})
    else:
        task.reply(weights={"w": task.weights["w"] + 1}, rows=10)
`)
	check(t, os.Chmod("train.py", 0o700))
	write(t, "python.yaml", "model: {type: python, trainer: mine}\nstop: {rounds: 2}"+onClinics)
	consort(t, "simulate python.yaml --trainer mine=./train.py --out python-run")
}

// interrupt gives a run ever more time, until it is cut off after some rounds.
func interrupt(t *testing.T, name string) {
	for length := time.Millisecond; ; length += length / 8 {
		check(t, os.RemoveAll("interrupted/"+name))
		ctx, cancel := context.WithTimeout(t.Context(), length)
		_, err := try(ctx, "simulate "+name+".yaml --out interrupted/"+name)
		if cancel(); err == nil {
			length /= 4
		} else if rounds, _ := os.ReadFile("interrupted/" + name + "/metrics.jsonl"); bytes.Count(rounds, []byte("\n")) > 2 {
			return
		}
	}
}

func recordFederation(t *testing.T) {
	stopHub, stops := serve(t, "hub"), []func(){}
	for _, site := range sites {
		write(t, site+"/site.yaml", "data: {clinics: {train: ../"+site+".csv}}\npolicy: {approval: automatic}\n")
		stops = append(stops, start(t, "site --dir "+site+" --join "+consort(t, "invite "+site)))
	}
	until(t, "data list", strings.Join(sites, ", "))
	consort(t, "job submit linear.yaml --id linear")
	consort(t, "job wait linear --out deployed-run")
	consort(t, "stats linear.yaml --submit")
	consort(t, "value linear")
	consort(t, "lineage export linear -o ledger.jsonl")

	write(t, "private.yaml", "model: linear\nprivacy: {differential: {epsilon: 2}}\nstop: {rounds: 2}\ndata: {name: clinics, label: readmitted, use: age, bounds: {age: [18, 100]}}")
	consort(t, "job submit private.yaml --id private")
	consort(t, "job wait private --out private-run")

	owner, err := client.Open("hub/admin.profile", nil)
	check(t, err)
	defer owner.Close()
	member, err := client.Open("east/site.profile", nil)
	check(t, err)
	defer member.Close()
	letters, err := owner.CreateCustomJob(t.Context(), client.Spec{Name: "letters", Topology: client.Star})
	check(t, err)
	check(t, member.Job("letters").Join(t.Context()))
	_, err = letters.Send(t.Context(), client.Message{Payload: strings.NewReader(payload)})
	check(t, err)

	for _, name := range underWay {
		consort(t, "job submit "+name+".yaml --id "+name)
	}
	for _, name := range underWay {
		until(t, "job show --json "+name, `"round": ([2-9]|\d\d)`)
	}
	stops[0]() // the others then answer, and the rounds stay open
	time.Sleep(time.Second)
	for _, name := range underWay {
		if state := consort(t, "job show --json "+name); !strings.Contains(state, `"state": "running"`) {
			t.Fatalf("%s has ended too soon; try again", name)
		}
	}
	for _, stop := range slices.Concat(stops, []func(){stopHub}) {
		stop()
	}
	consort(t, "backup --dir hub -o backup.tar")
}
