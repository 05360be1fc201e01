package sim_test

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
)

// The test binary is its own trainer, so that these tests need no Python. Those of the package are in python/tests.
func TestMain(m *testing.M) {
	if port, secret, isTrainer := strings.Cut(os.Getenv("CONSORT_TRAINER"), " "); isTrainer {
		pullTowardsSites(port, secret)
		return
	}
	debug.SetGCPercent(800) // the heap is tiny, and collecting it was a quarter of the time
	os.Exit(m.Run())
}

const byTrainer = "model={type: python, trainer: toy}"

var toyTrainer = map[string][]string{"toy": {os.Args[0]}}

// pullTowardsSites takes one step on (w - t)²/2, where t and the rows are 1, 2 and 3 at the sites a, b and c.
func pullTowardsSites(port, secret string) {
	conn, _ := net.Dial("tcp", "127.0.0.1:"+port) //nolint:noctx // its parent ends it
	send := json.NewEncoder(conn)
	_ = send.Encode(map[string]any{"secret": secret, "protocol": 1})
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		var task struct {
			Kind, Site, File    string
			ReplyFile           string  `json:"reply_file"`
			Rate                float32 `json:"learning_rate"`
			Weights, Correction []struct{ Start int }
		}
		_ = json.Unmarshal(lines.Bytes(), &task)
		content, _ := os.ReadFile(task.File)
		value := func(placed []struct{ Start int }) (v float32) {
			for _, p := range placed {
				v = math.Float32frombits(binary.LittleEndian.Uint32(content[p.Start:]))
			}
			return v
		}
		w, target := value(task.Weights), float32(task.Site[0]-'a'+1)
		loss := (w - target) * (w - target) / 2
		if task.Kind == "train" {
			w -= task.Rate * (w - target + value(task.Correction))
		}
		_ = os.WriteFile(task.ReplyFile, binary.LittleEndian.AppendUint32(nil, math.Float32bits(w)), 0o600)
		fmt.Fprintf(conn, `{"weights": [{"name": "w", "type": "F32", "shape": []}], "rows": %v, "metrics": {"loss": %v}, "corrected": 1, "reach": %v}`+"\n",
			target, loss, task.Rate)
	}
}

func (s *study) withTrainer() *study {
	s.job = `
model: {type: python, trainer: toy}
local: {optimizer: {learning_rate: 0.5}}
simulate: {sites: {a: {train: a.csv}, b: {train: b.csv, validation: b.csv}, c: {train: c.csv, validation: c.csv}}}`
	return s
}

func (s *study) runTrainer(sets ...string) *run.Result {
	s.t.Helper()
	result, err := sim.Run(s.t.Context(), s.load(sets...), sim.Options{Out: s.path("run"), Overwrite: true, Trainers: toyTrainer})
	must(s.t, err)
	return result
}

func TestTrainersAreAveragedByTheRowsThatTheyReport(t *testing.T) {
	s := newStudy(t).withTrainer()
	result := s.runTrainer("stop.rounds=1")
	const w = (1*0.5 + 2*1 + 3*1.5) / 6
	expect(t, "the weight", result.Model.Weights, []float32{w})
	expect(t, "the training loss", s.records()[0].Train, map[string]float64{"loss": (1*0.5 + 2*2 + 3*4.5) / 6})
	expect(t, "the validation loss", result.Summary.Validation.Values["loss"], (2*(2-w)*(2-w)/2+3*(3-w)*(3-w)/2)/5)
	expect(t, "the label", result.Summary.Metrics, run.WeightedMeans)
	expect(t, "the rows", []int64{result.Summary.Sites["a"].Rows, result.Summary.Sites["c"].Rows, result.Summary.Sites["c"].TrainRows}, []int64{1, 6, 3})

	stored, err := model.Load(t.Context(), s.path("run"))
	must(t, err)
	expect(t, "the stored weight", stored.Weights, result.Model.Weights)
	_, _, err = stored.Evaluate(t.Context(), model.File{Source: *s.load().Simulate.Sites["a"].Train}, 1)
	expectRefusal(t, err, "Python trainer")
}

func TestScaffoldFindsTheWeightedOptimumBeforeItKnowsAllRows(t *testing.T) {
	// One site a round would pull plain averaging to and fro. Any bias in the control variates would show here.
	result := newStudy(t).withTrainer().runTrainer("strategy={type: scaffold, sites_per_round: 1}", "stop.rounds=300", "evaluate.every=300",
		"local.optimizer.learning_rate=0.1")
	if got, want := float64(result.Model.Weights[0]), (1+2*2+3*3)/6.0; math.Abs(got-want) > 1e-4 {
		t.Errorf("the weight is %v, not %v", got, want)
	}
}

func TestStopRulesReadATrainersLoss(t *testing.T) {
	s := newStudy(t).withTrainer()
	for rule, rounds := range map[string]int{"stop.target.loss=0.5": 2, "stop.target.train_loss=2.9": 2} {
		summary := s.runTrainer(rule).Summary
		expect(t, rule, []any{summary.Stopped, summary.Rounds}, []any{run.ByTarget, rounds})
	}
	summary := s.runTrainer("stop.patience=2", "local.optimizer.learning_rate=2.1").Summary
	expect(t, "patience", []any{summary.Stopped, summary.Rounds}, []any{run.ByPatience, summary.BestRound + 2})
}

func TestATrainerNeedsItsCommandAndItsPaths(t *testing.T) {
	s := newStudy(t).withTrainer()
	try := func(commands map[string][]string, sets ...string) error {
		_, err := sim.Run(t.Context(), s.load(sets...), sim.Options{Out: s.path("run"), Trainers: commands})
		return err
	}
	expectRefusal(t, try(nil), "model.trainer", `--trainer "toy=`)
	expectRefusal(t, try(map[string][]string{"toys": {"x"}}), `did you mean "toys"`)
	expectRefusal(t, try(map[string][]string{"toy": {"no-such-program"}}), "site a", `"no-such-program"`)
	expectRefusal(t, try(toyTrainer, "simulate.sites.b.validation=gone"), "gone: there is no such file", "validation rows of site b")
	expectRefusal(t, sim.CheckComparable(s.load()), "--compare")
}
