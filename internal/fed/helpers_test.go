package fed_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/fed/fedtest"
	"github.com/consort-fl/consort/internal/job"
)

var errCrash = errors.New("crash")

// scriptedHost answers in an order that the test chooses, and keeps a transcript.
type scriptedHost struct {
	executor *fed.Executor
	roster   []string
	script   []string                               // the site of each next event: "b", "b late", or "crash"; then oldest first
	tamper   func(task *fed.Task, reply *fed.Reply) // a site that is not well behaved

	tasks      map[fed.TaskID]*fed.Task
	waiting    []*fed.Task
	transcript []string
}

func (h *scriptedHost) Roster(context.Context) ([]string, error) { return h.roster, nil }

func (h *scriptedHost) Submit(_ context.Context, task *fed.Task) error {
	h.tasks[task.ID], h.waiting = task, append(h.waiting, task)
	h.transcript = append(h.transcript, fmt.Sprint(task.ID, " to ", task.Site))
	return nil
}

func (h *scriptedHost) Next(context.Context) (fed.Event, error) {
	line := h.waiting[0].Site
	if len(h.script) > 0 {
		line, h.script = h.script[0], h.script[1:]
	}
	if line == "crash" {
		return fed.Event{}, errCrash
	}
	i := slices.IndexFunc(h.waiting, func(t *fed.Task) bool { return t.Site == line[:1] })
	task := h.waiting[i]
	h.waiting = slices.Delete(h.waiting, i, i+1)
	if line[1:] == " late" {
		return fed.Event{Task: task.ID, Time: task.Deadline, TimedOut: true}, nil
	}
	return fed.Event{Task: task.ID, Time: task.Sent + time.Second}, nil
}

func (h *scriptedHost) Reply(ctx context.Context, id fed.TaskID) (*fed.Reply, error) {
	reply := h.executor.Execute(ctx, h.tasks[id])
	if h.tamper != nil {
		h.tamper(h.tasks[id], reply)
	}
	return reply, nil
}

func (h *scriptedHost) Forget(id fed.TaskID) {
	delete(h.tasks, id)
	h.waiting = slices.DeleteFunc(h.waiting, func(t *fed.Task) bool { return t.ID == id })
}

// toy is a strategy whose Step the test writes.
type toy struct {
	step  func(ctx context.Context, r *fed.Round, s *toyState) (bool, error)
	state toyState
}

type toyState struct {
	Vector []float32 `json:"vector"`
	Log    []string  `json:"log"`
}

func (s *toy) State() any { return &s.state }

func (s *toy) Step(ctx context.Context, r *fed.Round) (bool, error) { return s.step(ctx, r, &s.state) }

// world is what outlives a crash.
type world struct {
	t       *testing.T
	job     *job.Job
	store   *fedtest.Store
	notices []any
}

func newWorld(t *testing.T, quorum float64) *world {
	return &world{t: t, store: &fedtest.Store{}, job: &job.Job{Members: job.Members{Quorum: quorum, Deadline: time.Minute}}}
}

func (w *world) host(script ...string) *scriptedHost {
	executor := &fed.Executor{Job: w.job, Ops: []fed.Handler{scaleOp, counterOp, greetOp}, States: w.store}
	return &scriptedHost{executor: executor, roster: []string{"a", "b", "c"}, script: script, tasks: map[fed.TaskID]*fed.Task{}}
}

// run starts or resumes the job, and returns its state at the end or at the first error.
func (w *world) run(host fed.Host, step func(context.Context, *fed.Round, *toyState) (bool, error)) (toyState, error) {
	rt, err := fed.Open(w.t.Context(), w.job, host, w.store, func() *toy { return &toy{step: step} })
	if err != nil {
		w.t.Fatal(err)
	}
	defer rt.Close()
	for !rt.Done() && err == nil {
		var outcome fed.Outcome
		outcome, err = rt.Step(w.t.Context())
		w.notices = append(w.notices, outcome.Notices...)
	}
	return rt.Strategy().state, err
}

type vector struct {
	Values []float32 `json:"values"`
	Count  int64     `json:"count"`
}

// In float32 these add up to 1 in the order a, b, c, and to 0 in any order that does not end with c.
var factors = map[string]float32{"a": 1e8, "b": -1e8, "c": 1}

var scaleOp = &fed.Op[vector, vector]{
	Name: "scale",
	Run: func(_ context.Context, call *fed.Call, in *vector) (*vector, error) {
		out := &vector{Values: fed.Buffer[float32](call, len(in.Values)), Count: 1}
		for i, v := range in.Values {
			out.Values[i] = v * factors[call.Site]
		}
		return out, nil
	},
	Check: func(_ *vector, out *vector) error {
		if out.Count != 1 {
			return errors.New("absurd count")
		}
		return nil
	},
}

// counterOp counts, in site state, the tasks of its site that were accepted.
var counterOp = &fed.Op[struct{}, vector]{
	Name: "counter",
	Run: func(_ context.Context, call *fed.Call, _ *struct{}) (*vector, error) {
		state := &vector{}
		if err := call.LoadState(state); err != nil {
			return nil, err
		}
		state.Count++
		return state, call.SaveState(state)
	},
}

var greeting = fed.Shared[vector]{Name: "greeting"}

var greetOp = &fed.Op[struct{}, vector]{
	Name: "greet",
	Run: func(_ context.Context, call *fed.Call, _ *struct{}) (*vector, error) {
		if call.Site == "c" {
			panic("a bug")
		}
		return greeting.At(call)
	},
}

// sumOnce is a job of one Sum.
func sumOnce(ctx context.Context, r *fed.Round, s *toyState) (bool, error) {
	sites, err := r.Roster(ctx)
	if err != nil {
		return false, err
	}
	total := &vector{Values: make([]float32, 2)}
	_, err = scaleOp.SumEach(ctx, r, sites, &vector{Values: []float32{1, 2}}, total, func(site string, _ *vector) { s.Log = append(s.Log, site) })
	s.Vector = total.Values
	return true, err
}

func mustEncode(t *testing.T, value any) *fed.Message {
	t.Helper()
	message, err := fed.Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	return message
}
