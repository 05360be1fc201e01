package fed_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/consort-fl/consort/internal/fed"
)

// takeTwo keeps a task out at every site, and ends a round at every second reply.
// Its log depends on the order of arrival.
func takeTwo(ctx context.Context, r *fed.Round, s *toyState) (bool, error) {
	if r.Number == 0 {
		s.Vector = []float32{1}
		for _, site := range []string{"a", "b", "c"} {
			if err := scaleOp.Send(ctx, r, site, &vector{Values: s.Vector}); err != nil {
				return false, err
			}
		}
	}
	for range 2 {
		got, err := scaleOp.Recv(ctx, r)
		if err != nil {
			return false, err
		}
		if got.Failure != nil {
			s.Log = append(s.Log, got.Site+" failed")
		} else {
			s.Log = append(s.Log, fmt.Sprintf("%s saw %v in round %d", got.Site, got.Out.Values[0]/factors[got.Site], got.Round))
		}
		s.Vector[0]++ // tasks that are out must not see this
		if err := scaleOp.Send(ctx, r, got.Site, &vector{Values: s.Vector}); err != nil {
			return false, err
		}
	}
	return r.Number == 2, nil
}

func TestTasksOutliveStepsAndRestarts(t *testing.T) {
	want := []string{"c saw 1 in round 0", "c saw 2 in round 0", "b failed", "c saw 3 in round 0", "a saw 1 in round 0", "b saw 4 in round 1"}
	w := newWorld(t, 1)
	state, err := w.run(w.host("c", "c", "b late", "c", "a", "b"), takeTwo)
	expect(t, "uninterrupted", fmt.Sprint(state.Log, err), fmt.Sprint(want, nil))

	// After the restart b answers the task that had timed out. The journal must win.
	w = newWorld(t, 1)
	if _, err := w.run(w.host("c", "c", "b late", "crash"), takeTwo); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	host := w.host("c", "a", "b")
	state, err = w.run(host, takeTwo)
	expect(t, "restarted", fmt.Sprint(state.Log, err), fmt.Sprint(want, nil))
	expect(t, "the tasks that were out come again, under their ids", host.transcript[:4], []string{"0.0.0 to a", "0.0.1 to b", "0.0.4 to c", "1.0.0 to b"})
}

func TestReplayKeepsTheRosterAndTheVerdicts(t *testing.T) {
	w := newWorld(t, 0.3)
	first := w.host("a", "b late", "crash")
	first.tamper = func(_ *fed.Task, reply *fed.Reply) { reply.Failure = &fed.Failure{Reason: "out of memory"} }
	if _, err := w.run(first, sumOnce); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	second := w.host()
	second.roster = []string{"a", "b", "c", "d"}
	state, err := w.run(second, sumOnce)
	expect(t, "sites", fmt.Sprint(state.Log, err), "[c] <nil>")
	expect(t, "tasks", second.transcript, []string{"0.0.0 to a", "0.0.1 to b", "0.0.2 to c"})
}

func TestDifferentReplayStartsANewAttempt(t *testing.T) {
	withInput := func(value float32) func(context.Context, *fed.Round, *toyState) (bool, error) {
		return func(ctx context.Context, r *fed.Round, s *toyState) (bool, error) {
			s.Log = append(s.Log, fmt.Sprint("round ", r.Number))
			if r.Number == 0 {
				return false, nil
			}
			total := &vector{Values: []float32{0}}
			_, err := scaleOp.Sum(ctx, r, []string{"a", "b", "c"}, &vector{Values: []float32{value}}, total)
			s.Vector = total.Values
			return true, err
		}
	}
	w := newWorld(t, 1)
	if _, err := w.run(w.host("a", "crash"), withInput(1)); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	host := w.host()
	state, err := w.run(host, withInput(2))
	expect(t, "result", fmt.Sprint(state.Vector, state.Log, err), "[2] [round 0 round 1] <nil>")
	expect(t, "tasks", host.transcript, []string{"1.1.0 to a", "1.1.1 to b", "1.1.2 to c"})
}

func TestReplyThatCannotBeHadAgainStartsANewAttempt(t *testing.T) {
	w := newWorld(t, 0.3)
	if _, err := w.run(w.host("a", "crash"), sumOnce); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	host := w.host()
	host.tamper = func(task *fed.Task, reply *fed.Reply) {
		if task.Site == "a" {
			reply.Failure = &fed.Failure{Reason: "its file is gone"}
		}
	}
	state, err := w.run(host, sumOnce)
	expect(t, "sites", fmt.Sprint(state.Log, err, host.transcript[3]), "[b c] <nil>0.1.0 to a")
}

func TestRecvWithNothingOutIsAnError(t *testing.T) {
	w := newWorld(t, 1)
	_, err := w.run(w.host(), func(ctx context.Context, r *fed.Round, _ *toyState) (bool, error) {
		_, err := scaleOp.Recv(ctx, r)
		return true, err
	})
	expect(t, "error", fmt.Sprint(err), "no task of scale is out, so none can be received")
}
