package report

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/value"
)

// hostile is a name that is markup, turns text around, and is long, with what grows most when it is escaped.
func hostile(i int) string {
	return fmt.Sprint(i, `"><script>`, "\u202e", strings.Repeat("'", 200))
}

func scoresOf(i int) *metric.Report {
	share := 0.5 + math.Sin(float64(i))/3
	return &metric.Report{Rows: 100, Values: map[string]float64{"accuracy": share, "auc": share, hostile(0): share}}
}

func hostileRun(t *testing.T, rounds, sites, classes, columns int) string {
	t.Helper()
	j, err := job.Parse("job.yaml", []byte("model: linear"), job.Options{Deployed: true})
	if err != nil {
		t.Fatal(err)
	}
	schema := &data.Schema{Rules: job.Rules{Label: hostile(0), Task: job.Multiclass}}
	s := &run.Summary{Job: hostile(0), ID: hostile(0), Task: job.Multiclass, Rounds: rounds, Stopped: run.ByRounds, Sites: map[string]*run.Site{}, Files: map[string]string{}}
	result := &run.Result{Summary: s, Model: &model.Model{Design: &model.Design{Type: job.Linear, Schema: schema}}}
	s.Test, s.Validation = scoresOf(0), scoresOf(1)
	counts := map[string]int64{}
	for k := range classes {
		if schema.Classes, counts[hostile(k)] = append(schema.Classes, hostile(k)), int64(k); classes <= metric.MostConfused {
			s.Test.Confusion = append(s.Test.Confusion, slices.Repeat([]int64{int64(k)}, classes))
		}
	}
	for i := range sites {
		s.Sites[hostile(i)] = &run.Site{Rows: 500, TrainRows: 400, Classes: counts, External: i%11 == 1, Scores: run.Scores{Test: scoresOf(i)}}
		s.Warnings, s.Files[hostile(i)] = append(s.Warnings, strings.Repeat(hostile(i), 10)), hostile(i)
	}
	for i := range columns {
		schema.Features, j.Data.Use = append(schema.Features, data.Feature{Name: hostile(i)}), append(j.Data.Use, fmt.Sprint("<script>", i))
		result.Coefficients = append(result.Coefficients, run.Coefficient{Term: hostile(i), Fitted: true, Estimate: float64(i), StdError: 1, Margin: 2})
	}
	curves := &run.Curves{}
	for round := range rounds {
		curves.Add(&run.Record{
			Round: round + 1, Train: map[string]float64{"loss": math.Sin(float64(round))}, Scores: run.Scores{Validation: scoresOf(round), Test: scoresOf(-round)},
			Staleness: &run.Staleness{Max: round % 7}, Prune: &run.PrunedRound{Level: round % 5}, Privacy: &run.Privacy{Epsilon: float64(round)},
		})
	}
	var text strings.Builder
	if err := Run(&text, j, result, curves); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// hostilePages are the other commands' reports.
func hostilePages(t *testing.T, sites, columns int) map[string]string {
	t.Helper()
	var contenders []run.Contender
	values := &value.Result{Job: hostile(0), Metric: "auc", Permutations: 5, Budget: 10, Sites: map[string]*value.Site{}, Warnings: []string{hostile(0)}}
	stats, figures := &run.Stats{Job: hostile(0), Rows: 1000, Sites: map[string]run.StatsSite{}}, map[string]run.Figures{}
	for i := range sites {
		name := hostile(i)
		contenders = append(contenders, run.Contender{Name: name, Test: scoresOf(i), Own: scoresOf(i), OwnFederated: scoresOf(0), Warnings: []string{name}})
		values.Sites[name], values.Coalitions = &value.Site{Value: float64(i - 1), StandardError: new(0.5)}, append(values.Coalitions, value.Coalition{Sites: []string{name}})
		stats.Sites[name], stats.Findings = run.StatsSite{Rows: 10}, append(stats.Findings, run.Finding{Text: name})
		figures[name] = run.Figures{Categories: map[string]*int64{hostile(i % 20): new(int64(5))}}
	}
	for i := range columns {
		stats.Columns = append(stats.Columns, run.StatsColumn{Name: hostile(i), Type: run.CategoryColumn, Sites: figures})
	}
	texts := map[string]string{}
	for name, p := range map[string]*Page{"comparison": Comparison(hostile(0), contenders), "valuation": Valuation(values), "stats": Stats(stats)} {
		var text strings.Builder
		if err := p.write(&text); err != nil {
			t.Fatal(err)
		}
		texts[name] = text.String()
	}
	return texts
}

func TestNamesStayTextAndReportsStaySmall(t *testing.T) {
	unwanted := regexp.MustCompile("<script|\u202e|NaN|Inf\\b|%!|ZgotmplZ| style=| href=| src=")
	for _, size := range []struct{ rounds, sites, classes, columns int }{{1, 4, 3, 2}, {10_000, 1000, 1000, 100_000}, {10_000, 5000, 7, 1}} {
		texts := hostilePages(t, size.sites, min(size.columns, 200))
		texts["run"] = hostileRun(t, size.rounds, size.sites, size.classes, size.columns)
		for name, text := range texts {
			if found := unwanted.FindString(text); found != "" || len(text) >= 2e6 || !strings.Contains(text, "&lt;script&gt;") {
				t.Errorf("%s of %v has %d bytes, and holds %q", name, size, len(text), found)
			}
			if isCut := strings.Contains(text, "Left out here"); isCut != (size.sites >= 1000) {
				t.Errorf("%s of %v says that it leaves something out: %t", name, size, isCut)
			}
		}
	}
}

func TestThePolicyAllowsTheStyleAsWritten(t *testing.T) {
	found := regexp.MustCompile(`(?s)Policy" content="(.*?)".*<style>(.*)</style>`).FindStringSubmatch(hostileRun(t, 1, 1, 3, 1))
	sum := sha256.Sum256([]byte(found[2]))
	if want := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "';"; !strings.HasPrefix(html.UnescapeString(found[1]), want) {
		t.Errorf("got %s, want %s", found[1], want)
	}
}

func TestTicksAreRound(t *testing.T) {
	for want, values := range map[string][]float64{
		"0 0.2 0.4 0.6 0.8 1.0":              {0, 0.5, 1},
		"0.80 0.82 0.84 0.86 0.88":           {0.813, 0.871},
		"1 2":                                {1, 2},
		"0 1 2":                              {1},
		"0 1":                                {math.NaN(), math.Inf(1), 1e308},
		"0 2k 4k 6k 8k 10k":                  {1, 10_000},
		"-0.4 -0.2 0 0.2":                    {-0.35, 0.2},
		"0 2e-7 4e-7 6e-7":                   {1e-8, 6e-7},
		"0.47 0.48 0.49 0.50 0.51 0.52 0.53": {0.5, 0.5 + 1e-15},
	} {
		var labels []string
		for _, tick := range newAxis(values, 5, leastStep(slices.DeleteFunc(slices.Clone(values), math.IsNaN))).ticks() {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%v: got %s, want %s", values, got, want)
		}
	}
}

func TestIntervalsWorkedByHand(t *testing.T) {
	for _, c := range []struct {
		name   string
		rows   int64
		values map[string]float64
		want   []float64
	}{
		{"accuracy", 100, map[string]float64{"accuracy": 0.5}, []float64{0.4038, 0.5962}},
		{"accuracy", 10, map[string]float64{"accuracy": 1}, []float64{0.7225, 1}}, // 10 / (10 + 1.96²)
		{"mae", 101, map[string]float64{"mae": 4, "rmse": 5}, []float64{3.412, 4.588}},
		{"mae", 29, map[string]float64{"mae": 4, "rmse": 5}, []float64{math.NaN(), math.NaN()}},
		{"mae", 101, map[string]float64{"mae": 4}, []float64{math.NaN(), math.NaN()}},
	} {
		low, high := interval(&metric.Report{Rows: c.rows, Values: c.values}, c.name)
		if !cmp.Equal([]float64{low, high}, c.want, cmpopts.EquateApprox(0, 1e-4), cmpopts.EquateNaNs()) {
			t.Errorf("%v on %d rows: got %g to %g, want %v", c.values, c.rows, low, high, c.want)
		}
	}
}
