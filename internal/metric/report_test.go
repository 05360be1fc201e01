package metric

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/consort-fl/consort/internal/job"
)

var (
	binary     = Spec{Task: job.Binary, Classes: 2, Threshold: 0.5}
	multiclass = Spec{Task: job.Multiclass, Classes: 3}
	regression = Spec{Task: job.Regression}
)

func statsOf(spec Spec, labels, outputs []float64) *Stats {
	stats := spec.NewStats()
	spec.Add(stats, labels, outputs)
	return stats
}

func reportOf(spec Spec, labels, outputs []float64) *Report {
	return spec.Report(statsOf(spec, labels, outputs))
}

func TestUndefinedMetricsAreAbsent(t *testing.T) {
	const ofOneClass = "balanced_accuracy auc average_precision calibration_slope calibration_intercept"
	type rows = []float64
	many := slices.Repeat(rows{0.7}, 1e6) // whose sums' rounding can pass for a spread
	full := map[job.Task]*Report{
		job.Binary:     reportOf(binary, rows{0, 1, 0, 1}, ofRisks(0.2, 0.4, 0.6, 0.8)),
		job.Multiclass: reportOf(multiclass, rows{0, 1}, rows{0.5, 0.3, 0.2, 0.1, 0.8, 0.1}),
		job.Regression: reportOf(regression, rows{1, 2}, rows{1, 3}),
	}
	for _, c := range []struct {
		name            string
		spec            Spec
		labels, outputs rows
		absent          string
	}{
		{"only events", binary, rows{1, 1}, ofRisks(0.2, 0.8), ofOneClass},
		{"no events", binary, rows{0, 0}, ofRisks(0.2, 0.8), ofOneClass + " recall"},
		{"no events, and none predicted", binary, rows{0, 0}, ofRisks(0.2, 0.3), ofOneClass + " precision recall f1"},
		{"no event predicted", binary, rows{0, 1, 0}, ofRisks(0.1, 0.2, 0.3), "precision"},
		{"a perfect ranking", binary, rows{0, 1}, ofRisks(0.2, 0.8), "calibration_slope"},
		{"a perfectly wrong ranking", binary, rows{1, 0}, ofRisks(0.2, 0.8), "calibration_slope"},
		{"classes that meet only in a tie", binary, rows{0, 0, 1, 1}, ofRisks(0.2, 0.6, 0.6, 0.8), "calibration_slope"},
		{"one score for all", binary, rows{0, 1}, ofRisks(0.6, 0.6), "calibration_slope"},
		{"one class of three", multiclass, rows{2}, rows{0.2, 0.3, 0.5}, ofOneClass},
		{"one row", regression, rows{3}, rows{4}, "r2"},
		{"one label", regression, rows{0.1, 0.1, 0.1}, rows{1, 2, 3}, "r2"},
		{"one label in many rows", regression, many, make(rows, len(many)), "r2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(full[c.spec.Task].Values)), func(name string) bool {
				return slices.Contains(strings.Fields(c.absent), name)
			})
			report := reportOf(c.spec, c.labels, c.outputs)
			if diff := cmp.Diff(want, slices.Sorted(maps.Keys(report.Values))); diff != "" {
				t.Errorf("%v\n-want +got:\n%s", report.Values, diff)
			}
			if (report.AUCInterval != nil) != slices.Contains(want, "auc") {
				t.Errorf("the AUC's interval is %v beside %v", report.AUCInterval, report.Values)
			}
		})
	}
}

func TestNoRowsHaveNoReport(t *testing.T) {
	for _, spec := range []Spec{binary, multiclass, regression} {
		if report := reportOf(spec, nil, nil); report != nil {
			t.Errorf("%s: got %+v", spec.Task, report)
		}
	}
}

func TestAMetricAloneIsAsAmongAll(t *testing.T) {
	labels, outputs := []float64{0, 1, 0, 1}, ofRisks(0.2, 0.4, 0.6, 0.8)
	all := reportOf(binary, labels, outputs)
	for _, name := range job.MetricsOf(job.Binary) {
		spec, want := binary, maps.Clone(all.Values)
		spec.Metrics = []string{name}
		maps.DeleteFunc(want, func(key string, _ float64) bool { return !strings.HasPrefix(key, name) })
		stats := statsOf(spec, labels, outputs)
		if got := spec.Report(stats).Values; len(got) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		// The histogram tells the most about a site's rows, so it is sent only when needed.
		needed := slices.Contains([]string{"auc", "average_precision", "calibration"}, name)
		if sent := len(stats.Scores.Cells) > 0; sent != needed {
			t.Errorf("%s: the histogram is kept: %t", name, sent)
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	for name, c := range readReference(t).Cases {
		text, err := json.Marshal(c.Report)
		got := &Report{Values: map[string]float64{"stale": 1}}
		if err == nil {
			err = json.Unmarshal(text, got)
		}
		if diff := cmp.Diff(c.Report, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n-want +got:\n%s", name, err, diff)
		}
	}
}

func TestJSONIsFlatAndKeepsZeroEvents(t *testing.T) {
	spec := binary
	spec.Metrics = []string{"brier", "auc", "accuracy"}
	const want = `{"rows":2,"events":0,"accuracy":0.5,"brier":0.125}`
	if got, err := json.Marshal(reportOf(spec, []float64{0, 0}, ofRisks(0, 0.5))); string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
