//go:build linux

package promises

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/cli"
	"github.com/consort-fl/consort/internal/model"
)

// What record_test.go has stored.
var (
	sites    = []string{"east", "south", "west"}
	underWay = []string{"network", "boost", "masked"}
	payload  = strings.Repeat("a waiting message ", 5000)
)

var studies = []string{"sweep linear.yaml --over model.l2=0,0.1 --out sweep", "value linear.yaml --out value --resume"}

const trainAgent = "prune train pruned.yaml --out agent --batch 2 --evaluate-on 2"

// try runs a command, whose arguments have no spaces.
func try(ctx context.Context, line string) (output string, err error) {
	var stdout, stderr bytes.Buffer
	if status := cli.Run(ctx, strings.Fields(line), &stdout, &stderr); status != 0 {
		err = fmt.Errorf("consort %s exits with %d:\n%s", line, status, &stderr)
	}
	return stdout.String(), err
}

func consort(t *testing.T, line string) string {
	t.Helper()
	output, err := try(t.Context(), line)
	check(t, err)
	return output
}

func until(t *testing.T, line, pattern string) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		output, err := try(t.Context(), line)
		if err == nil && regexp.MustCompile(pattern).MatchString(output) {
			return
		}
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("consort %s never says %s:\n%s%v", line, pattern, output, err)
		}
	}
}

// start runs a service until stop, or the test's end.
func start(t *testing.T, line string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if _, err := try(ctx, line); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

// serve moves the federation to a free port, as an operator would.
func serve(t *testing.T, dir string) (stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := listener.Addr().String()
	check(t, listener.Close())
	profiles, _ := filepath.Glob("*/*.profile")
	for _, path := range profiles {
		write(t, path, regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(read(t, path), address))
	}
	t.Setenv("CONSORT_PROFILE", dir+"/admin.profile")
	stop = start(t, "serve --dir "+dir+" --listen "+address)
	until(t, "account list", "admin")
	return stop
}

// mustPredictAsBefore leaves room for rounding, which differs between processors.
func mustPredictAsBefore(t *testing.T, model, name string, tolerance float64) {
	t.Helper()
	cells := func(table string) []string {
		return strings.FieldsFunc(table, func(r rune) bool { return r == ',' || r == '\n' })
	}
	got, want := cells(consort(t, "predict "+model+" "+read(t, "expected/"+name+".input"))), cells(read(t, "expected/"+name+".csv"))
	if len(got) != len(want) || len(want) < 4 {
		t.Fatalf("%s gives %d cells, and gave %d", model, len(got), len(want))
	}
	for i := range want {
		g, errGot := strconv.ParseFloat(got[i], 64)
		w, errWant := strconv.ParseFloat(want[i], 64)
		if got[i] != want[i] && (errGot != nil || errWant != nil || !(math.Abs(g-w) <= tolerance*(1+math.Abs(w)))) {
			t.Errorf("%s gives %s, and gave %s", model, got[i], want[i])
		}
	}
}

func names(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestWhatReleasesStoredOpens(t *testing.T) {
	for _, release := range names(t, "stored") {
		for name, open := range map[string]func(*testing.T){"models": openModels, "interrupted": resumeRuns, "agent": useAgent, "studies": repeatStudies, "federation": goOnInMidJob, "backup": restoreBackup} {
			t.Run(release+"/"+name, func(t *testing.T) {
				archive, err := zip.OpenReader(filepath.Join("stored", release))
				check(t, err)
				t.Chdir(t.TempDir())
				check(t, os.CopyFS(".", archive))
				check(t, archive.Close())
				open(t)
			})
		}
	}
}

func openModels(t *testing.T) {
	trained, err := model.Load(t.Context(), "python-run")
	if check(t, err); !slices.Equal(trained.Weights, []float32{2, 3, 4}) {
		t.Errorf("the trainer's model has %v", trained.Weights)
	}
	for _, name := range names(t, "runs") {
		mustPredictAsBefore(t, "runs/"+name, name, 1e-5)
		consort(t, "export runs/"+name+" --format onnx -o "+name+".onnx")
		consort(t, "simulate "+name+".yaml --resume --out runs/"+name)
		consort(t, "simulate "+name+".yaml --set model.from=runs/"+name+" --set stop.rounds=0 --out again/"+name)
	}
}

func resumeRuns(t *testing.T) {
	for _, name := range names(t, "interrupted") {
		before := read(t, "interrupted/"+name+"/metrics.jsonl")
		var progress bytes.Buffer
		if cli.Run(t.Context(), strings.Fields("simulate "+name+".yaml --resume --out interrupted/"+name), io.Discard, &progress) != 0 || !strings.Contains(progress.String(), "Resuming") {
			t.Fatalf("%s: %s", name, &progress)
		}
		if first, _, _ := strings.Cut(before, "\n"); !strings.HasPrefix(read(t, "interrupted/"+name+"/metrics.jsonl"), first) {
			t.Errorf("%s has lost its first rounds", name)
		}
		if name != "noised" { // whose model is never the same twice
			mustPredictAsBefore(t, "interrupted/"+name, name, 0.01)
		}
	}
}

func useAgent(t *testing.T) {
	consort(t, "simulate pruned.yaml --set prune.agent=agent --out steered")
	if !strings.Contains(read(t, "steered/metrics.jsonl"), `"reward"`) {
		t.Error("the agent has not steered the job")
	}
	consort(t, trainAgent+" --episodes 4 --resume")
	if log := read(t, "agent/episodes.csv"); len(regexp.MustCompile(`(?m)^[1-9],`).FindAllString(log, -1)) != 4 {
		t.Errorf("the log is not of four episodes:\n%s", log)
	}
}

func repeatStudies(t *testing.T) {
	sweep, trainings := read(t, "sweep/results.csv"), read(t, "value/trainings.json")
	for _, study := range studies {
		consort(t, study)
	}
	if read(t, "sweep/results.csv") != sweep || read(t, "value/trainings.json") != trainings {
		t.Error("the sweep's runs or the valuation's trainings were not kept")
	}
}

func goOnInMidJob(t *testing.T) {
	consort(t, "lineage verify ledger.jsonl --key hub/ledger.pub --model deployed-run")
	finishJobs(t, "hub")
}

func restoreBackup(t *testing.T) {
	consort(t, "restore backup.tar --dir restored")
	finishJobs(t, "restored")
}

func finishJobs(t *testing.T, dir string) {
	serve(t, dir)
	consort(t, "storage check --dir "+dir)
	for _, site := range sites {
		start(t, "site --dir "+site)
	}
	for _, name := range append([]string{"linear"}, underWay...) {
		consort(t, "job wait "+name+" --timeout 2m --out deployed/"+name)
		mustPredictAsBefore(t, "deployed/"+name, name, 0.01)
		consort(t, "lineage show "+name+" --profile east/site.profile")
	}
	others := regexp.MustCompile(`"id": "(linear-.*)"`).FindAllStringSubmatch(consort(t, "job list --json"), -1)
	if len(others) != 2 {
		t.Errorf("the statistics and the valuation are not listed: %v", others)
	}
	for _, id := range others {
		if table := consort(t, "job wait "+id[1]); !strings.Contains(table, "east") {
			t.Errorf("%s has lost its result:\n%s", id[1], table)
		}
	}
	if log := consort(t, "site log --dir east"); !strings.Contains(log, "linear") {
		t.Errorf("the site has forgotten what it sent:\n%s", log)
	}
	if status := consort(t, "site check --dir east"); !strings.Contains(status, "epsilon of 2 ") {
		t.Errorf("the site has forgotten what it spent:\n%s", status)
	}
	member, err := client.Open("east/site.profile", nil)
	check(t, err)
	defer member.Close()
	letter, err := member.Job("letters").Receive(t.Context(), time.Minute)
	check(t, err)
	if content, err := letter.Bytes(t.Context()); err != nil || string(content) != payload {
		t.Errorf("the waiting message has %d bytes: %v", len(content), err)
	}
}
