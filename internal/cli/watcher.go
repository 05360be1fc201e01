package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/value"
	"github.com/consort-fl/consort/internal/wire"
)

// watcher follows one job.
type watcher struct {
	client   *remote.Client
	id       string
	progress *progress
	timeout  time.Duration // 0: none
	board    *run.Board

	job     *wire.Job
	events  int32
	metrics []byte
	told    map[string]string // the last reason that was shown, by site
}

// await follows the job, and fails unless it ends done.
func (w *watcher) await(ctx context.Context) error {
	waiting, stop := ctx, func() {}
	if w.timeout > 0 {
		waiting, stop = context.WithTimeout(ctx, w.timeout)
	}
	err := w.follow(waiting)
	stop()
	w.progress.close()
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf(`interrupted; the job goes on, and "consort job cancel %s" would end it`, w.id)
	case errors.Is(err, context.DeadlineExceeded) && w.job == nil:
		return timeoutError(fmt.Sprintf("the coordinator has not answered within --timeout %v", w.timeout))
	case errors.Is(err, context.DeadlineExceeded):
		return timeoutError(fmt.Sprintf(`after --timeout %v the job is still %s, in round %d; "consort job show %s" says whom it waits for`,
			w.timeout, fault.Printable(w.job.State), w.job.Round, w.id))
	case err != nil:
		return err
	case w.job.State != wire.Done:
		return w.failure()
	}
	return nil
}

type timeoutError string

func (e timeoutError) Error() string { return string(e) }

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func (w *watcher) failure() error {
	reason := fault.Lines(w.job.Reason)
	if w.job.State != wire.Failed {
		return fmt.Errorf("the job is over: %s", reason)
	}
	if w.job.InputFault {
		return fault.Input("the job has failed: %s\nA job keeps its settings and, once its sites have agreed on the columns, their data: to change those, submit it anew. "+
			"Otherwise mend the cause, and run: consort job resume %s", reason, w.id)
	}
	return fmt.Errorf("the job has failed: %s\nIf the cause lies at a site or the coordinator, mend it, and run: consort job resume %s", reason, w.id)
}

func (w *watcher) follow(ctx context.Context) error {
	const quiet, pause = time.Second, 100 * time.Millisecond // so that fast rounds come in batches
	// The first call does not wait, so that even a short time-out can tell the job's state.
	for wait := time.Duration(0); ; wait = quiet {
		response, err := w.client.Jobs.WatchJob(ctx, &wire.WatchJobRequest{JobId: w.id, After: w.events, Wait: durationpb.New(wait)})
		if err != nil {
			return err
		}
		if w.job == nil {
			w.progress.firstRound, w.progress.rounds = int(response.Job.GetRound()), int(response.Job.GetRounds())
			if response.Job.GetKind() == wire.ValuationKind {
				w.progress.unit = "training"
			}
		}
		w.job = cmp.Or(response.Job, &wire.Job{})
		for _, event := range response.Events {
			if err := w.take(event); err != nil {
				return fmt.Errorf("the coordinator has sent a %s that cannot be read (%w); run one version of Consort at both ends", fault.Printable(event.Kind), err)
			}
		}
		switch {
		case response.More:
		case !wire.UnderWay(w.job.State):
			return nil
		case response.Events == nil:
			w.showWaiting()
		default:
			_ = remote.Sleep(ctx, pause) // the next call says so
		}
	}
}

func (w *watcher) take(event *wire.Event) error {
	w.events++
	switch event.Kind {
	case wire.StartEvent:
		return show[run.Start](w.progress, event)
	case wire.WarningEvent:
		return show[fed.Warning](w.progress, event)
	case wire.PartwayEvent:
		return show[run.Partway](w.progress, event)
	case wire.CoalitionEvent:
		return show[value.Worth](w.progress, event)
	case wire.RecordEvent:
		w.metrics = append(append(w.metrics, event.Json...), '\n')
		var record run.Record
		if w.board != nil && json.Unmarshal([]byte(event.Json), &record) == nil {
			w.board.Add(&record)
		}
		return show[run.Record](w.progress, event)
	}
	return nil
}

func show[Notice any](p *progress, event *wire.Event) error {
	var notice Notice
	err := json.Unmarshal([]byte(event.Json), &notice)
	if err == nil {
		p.watch(notice)
	}
	return err
}

// showWaiting tells what holds the job up, when that changes. A site that is simply at work does not.
func (w *watcher) showWaiting() {
	const most = 20
	now := map[string]string{}
	for _, m := range w.job.Members {
		if m.Awaited && (!m.Online || m.State != wire.Joined) && len(now) < most {
			if now[m.Site] = m.Reason; w.told[m.Site] != m.Reason {
				fmt.Fprintf(w.progress.out, "Waiting for %s: %s.\n", fault.Printable(m.Site), fault.Printable(m.Reason))
			}
		}
	}
	if reason := w.job.Reason; reason != "" && len(now) == 0 {
		if now[""] = reason; w.told[""] != reason {
			fmt.Fprintf(w.progress.out, "The job is held up: %s.\n", fault.Printable(reason))
		}
	}
	w.told = now
}

func (w *watcher) fetch(ctx context.Context, dir string) (*run.Result, error) {
	file, err := w.client.FindModel(ctx, w.id)
	if err != nil {
		return nil, err
	}
	content, err := w.client.Fetch(ctx, w.id, file, nil)
	if err != nil {
		return nil, fmt.Errorf("the job's model: %w", err)
	}
	rest, err := w.client.Jobs.GetResult(ctx, &wire.GetResultRequest{JobId: w.id})
	if err != nil {
		return nil, err
	}
	result, err := run.ParseResult(content, rest.SummaryJson, rest.CoefficientsJson, rest.StepsJson)
	if err != nil {
		return nil, err
	}
	j, err := job.Parse(run.JobFile, []byte(rest.JobYaml), job.Options{Deployed: true})
	if err != nil {
		return nil, fmt.Errorf("the coordinator has sent a job file that cannot be read (%w); run one version of Consort at both ends", err)
	}
	return result, result.WriteAll(dir, []byte(rest.JobYaml), w.metrics, report.FromMetrics(j, result, bytes.NewReader(w.metrics)))
}

func (w *watcher) fetchStats(ctx context.Context) (*run.Stats, error) {
	response, err := w.client.Jobs.GetResult(ctx, &wire.GetResultRequest{JobId: w.id})
	if err != nil {
		return nil, err
	}
	return run.ParseStats([]byte(response.SummaryJson))
}

func (w *watcher) fetchValues(ctx context.Context) (*value.Result, error) {
	response, err := w.client.Jobs.GetResult(ctx, &wire.GetResultRequest{JobId: w.id})
	if err != nil {
		return nil, err
	}
	result := &value.Result{}
	if err = json.Unmarshal([]byte(response.SummaryJson), result); result.Format > value.Format {
		return nil, fault.Newer("valuation", result.Format, value.Format)
	} else if err != nil || slices.Contains(slices.Collect(maps.Values(result.Sites)), nil) {
		return nil, errors.New("the valuation's result at the coordinator is damaged; have its operator run \"consort storage check\"")
	}
	return result, nil
}
