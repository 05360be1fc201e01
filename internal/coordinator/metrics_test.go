package coordinator_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/monitor"
	"github.com/consort-fl/consort/internal/wire"
)

var monitored = monitor.Options{Listen: "127.0.0.1:0"}

func withMetrics(o *coordinator.Options) { o.Metrics = monitored }

func (f *federation) monitoredEast(file string) (stop func()) {
	options := f.agentOptions("east", file)
	options.Metrics = monitored
	return f.runAgent(options)
}

// samples are a scrape's values by name, without the service's prefix, and by label value, as in "jobs running". A histogram gives its count.
type samples map[string]float64

const sent, received = "network_bytes_total sent", "network_bytes_total received"

// scrape also holds the metrics to Prometheus' parser and linter, and to the docs.
func (f *federation) scrape(who string) samples {
	f.Helper()
	var lines [][]string
	f.waitFor(who+" to serve metrics", func() bool {
		lines = regexp.MustCompile(`"serving metrics" at=`+who+` listen=(\S+)`).FindAllStringSubmatch(f.log.String(), -1)
		return lines != nil
	})
	response := must(http.DefaultClient.Do(must(http.NewRequestWithContext(f.ctx, http.MethodGet, "http://"+lines[len(lines)-1][1]+"/metrics", nil))))
	text := must(io.ReadAll(response.Body))
	f.ok(response.Body.Close())
	if problems, err := promlint.New(bytes.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		f.Fatalf("promlint: %v %v", problems, err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	f.ok(err)
	found, docs, prefix := samples{}, string(must(os.ReadFile("../../docs/monitoring.md"))), regexp.MustCompile(`^consort_(coordinator|site|shard)_`)
	for name, family := range families {
		for _, m := range family.Metric {
			words := []string{prefix.ReplaceAllString(name, "")}
			for _, label := range m.Label {
				words = append(words, label.GetValue())
			}
			found[strings.Join(words, " ")] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(docs, "`"+word+"`") }); i >= 0 && prefix.MatchString(name) {
				f.Fatalf("the docs lack %s, of %s", words[i], name)
			}
		}
	}
	return found
}

// wantSamples waits for values, since a service counts a thing a moment after its peer has seen it.
func (f *federation) wantSamples(who string, want samples) samples {
	f.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		all := f.scrape(who)
		got := maps.Clone(all)
		maps.DeleteFunc(got, func(name string, _ float64) bool { _, wanted := want[name]; return !wanted })
		if maps.Equal(got, want) {
			return all
		} else if time.Since(began) > patience/4 {
			f.Fatalf("at %s:\n got %v\nwant %v", who, got, want)
		}
	}
}

func TestMetricsFollowAJob(t *testing.T) {
	f := newFederation(t, withMetrics)
	stopEast := f.monitoredEast(filepath.Join(clinics, "east.csv"))
	west := f.scripted("west")
	f.invite("south", identity.Site)
	id := f.submit(f.admin, eastAndWest, largeModel)
	f.wantSamples("coordinator", samples{"jobs waiting": 1, "jobs running": 0, "rounds_total": 0})
	west.join(id)
	held := west.workUntilTraining(id, 2)
	f.wantSamples("coordinator", samples{"jobs waiting": 0, "jobs running": 1, "rounds_total": 1, "open_tasks": 1, "stalled_jobs": 0, "task_duration_seconds train": 3})
	f.wantSamples("east", samples{"jobs joined": 1, "jobs pending": 0, "open_tasks": 0})
	update := west.compute(held)
	west.workToEnd(id)
	f.wantEnd(id, wire.Done)

	// Each of the two has had the same tasks.
	got := f.wantSamples("coordinator", samples{
		"jobs running": 0, "jobs_ended_total done": 1, "jobs_ended_total failed": 0, "rounds_total": 3, "open_tasks": 0,
		"tasks_total accepted": 2 * float64(len(west.saved)), "tasks_total failed": 0, "tasks_total timed_out": 0, "task_duration_seconds train": 6,
		"sites online": 1, "sites offline": 1, "shards online": 0,
	})
	if other, score := got["task_duration_seconds other"], got["task_duration_seconds score"]; other == 0 || score == 0 || 6+other+score != got["tasks_total accepted"] {
		t.Errorf("not every task is timed by its kind: %v", got)
	}
	tasks := float64(len(west.saved))
	got = f.wantSamples("east", samples{"jobs joined": 0, "tasks_total answered": tasks, "tasks_total failed": 0, "tasks_total interrupted": 0, "task_duration_seconds": tasks})
	if age := time.Since(time.Unix(int64(got["last_contact_timestamp_seconds"]), 0)); age > patience || got["go_goroutines"] == 0 {
		t.Errorf("the last contact or the Go metrics are missing: %v", got)
	}
	// Three models have gone each way to each site, and the coordinator has also served west.
	models, hub := 3*float64(len(update)), f.scrape("coordinator")
	if min(got[sent], got[received], hub[received]-got[sent], hub[sent]-got[received]) < models || got[sent] > 2*models {
		t.Errorf("for models of %v bytes, east has counted %v and %v, and the coordinator %v and %v", models, got[sent], got[received], hub[received], hub[sent])
	}
	stopEast()
	f.revoke("west")
	f.wantSamples("coordinator", samples{"sites online": 0, "sites offline": 1, "jobs_ended_total done": 1})
}

func TestMetricsCountFailures(t *testing.T) {
	f := newFederation(t, withMetrics)
	file := f.writeFile("east.csv", must(os.ReadFile(filepath.Join(clinics, "east.csv"))))
	f.monitoredEast(file)
	west := f.scripted("west")

	id, task := f.heldJob(west, 1, []string{westAlone})
	f.ok(west.answer(task, []byte("not an update")))
	f.wantEnd(id, wire.Failed)
	f.wantSamples("coordinator", samples{"jobs_ended_total failed": 1, "tasks_total failed": 1, "tasks_total timed_out": 0})

	id = f.submit(f.admin, westAlone, "members.deadline=50ms")
	west.join(id)
	f.wantEnd(id, wire.Failed)
	f.wantSamples("coordinator", samples{"jobs_ended_total failed": 2, "tasks_total failed": 1, "tasks_total timed_out": 3})

	id, _ = f.heldJob(west, 1, []string{eastAndWest})
	f.wantSamples("coordinator", samples{"open_tasks": 1})
	f.ok(os.Remove(file))
	west.workToEnd(id)
	f.wantEnd(id, wire.Failed)
	f.wantSamples("east", samples{"tasks_total failed": 1})

	f.ok(failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: f.submit(f.admin, westAlone)})))
	f.wantSamples("coordinator", samples{"jobs_ended_total failed": 3, "jobs_ended_total cancelled": 1, "tasks_total failed": 2, "open_tasks": 0})
}

func TestMetricsOfAShard(t *testing.T) {
	f := newFederation(t, withMetrics)
	f.monitoredEast(f.clickFile("east"))
	west, first := f.scriptedWorker("west"), f.invitedShard("first")
	id := f.submit(f.admin, f.clickJob(oneShard)...)
	west.join(id)
	f.waitFor("the job to miss its shard", func() bool {
		for _, task := range west.poll(id).Tasks {
			f.ok(west.answer(task, west.compute(task)))
		}
		return f.scrape("coordinator")["stalled_jobs"] == 1
	})
	first.Metrics = monitored
	first.start()
	task := west.workUntilTraining(id, 1)
	f.wantSamples("coordinator", samples{"shards online": 1, "shards offline": 0, "stalled_jobs": 0})
	f.wantSamples("first", samples{"jobs": 1, "open_requests": 1, "request_failures_total exchange": 0}) // east waits for west

	generation := west.generationOf(task)
	f.wantStale(f.pull(must(west.shardsOf(id).Dial(f.ctx, "west", generation))[0], generation+1))
	west.workToEnd(id)
	f.wantEnd(id, wire.Done)
	got := f.wantSamples("first", samples{"jobs": 0, "open_requests": 0, "request_failures_total exchange": 1, "request_failures_total command": 0})
	const batches = 2 * 3 * 7 // sites, rounds, and at least so many in each
	if got["request_duration_seconds exchange"] < batches || got["request_duration_seconds command"] == 0 || got["last_contact_timestamp_seconds"] == 0 ||
		min(got[sent], got[received]) < 100*batches {
		t.Errorf("the shard's work does not show: %v", got)
	}
	f.wantSamples("coordinator", samples{"rounds_total": 3})
}

func TestPrivateJobHidesASitesUsage(t *testing.T) {
	f := newFederation(t)
	f.monitoredEast(filepath.Join(clinics, "east.csv"))
	usage := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(f.scrape("east"))), regexp.MustCompile(`^(go|process)_`).MatchString)
	}
	before := usage()
	f.wantEnd(f.submit(f.admin, "members.sites=[east]", "data.use=[age, readmitted]", "data.bounds={age: [18, 100]}", "privacy.differential.epsilon=3"), wire.Done)
	if !before || usage() || f.scrape("east")["tasks_total answered"] == 0 {
		t.Errorf("usage showed before: %v; now: %v", before, f.scrape("east"))
	}
}

func TestMetricsAreOffByDefault(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	f.shard("first")
	f.wantEnd(f.submit(f.admin, "members.sites=[east]"), wire.Done)
	if strings.Contains(f.log.String(), "serving metrics") || slices.ContainsFunc(coordinator.Routes(), regexp.MustCompile("/metrics").MatchString) {
		t.Error("metrics are served unasked")
	}
}
