package site

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

var errNoConsent = errors.New("the site does not take part in this job")

// permit checks, whatever the coordinator believes, that the site has joined the job and still consents. It returns a failure if the rows are at fault.
func (w *worker) permit() (*Config, *fed.Reply, error) {
	config, broken := w.settings.read()
	now := w.consent(w.name, w.offer, config, w.joined.Load())
	switch {
	case broken:
		return nil, nil, errBrokenConfig
	case w.joined.Load() && now.state == wire.Pending:
		return nil, failure(errors.New(now.reason)), nil
	case !w.joined.Load() || now.state != wire.Joined:
		return nil, nil, errNoConsent
	}
	w.guard.Lock()
	defer w.guard.Unlock()
	err := w.refreshRows(config)
	if err == nil && w.Data == "" { // from now on, the job has these rows or none
		w.Data = w.rows.fingerprint
		if err = unwritable(w.saveRecord(w.Record)); err != nil {
			w.Data = ""
		}
	}
	if err != nil {
		return nil, failure(err), nil
	}
	return config, nil, nil
}

// checkHistory returns a failure if the ledger does not extend the one that the site has seen, or a task goes beyond the trainings that were approved.
// It looks at the ledger once a second: a call and a sync for every task would slow a job of short rounds.
func (w *worker) checkHistory(ctx context.Context, task *wire.Task) (*fed.Reply, error) {
	if task.Training < 0 || task.Training >= max(1, w.Trainings) {
		return failure(errors.New("the task is of a training that the site has not approved")), nil
	}
	if time.Since(w.headChecked) < time.Second {
		return nil, nil
	}
	err := w.client.CheckHead(ctx, w.ID)
	if fork, ok := errors.AsType[*remote.ForkError](err); ok {
		w.log.Error("refusing the job's tasks", "cause", err)
		return failure(fmt.Errorf("it refuses the job's ledger, which does not extend the one that it has seen: %s; "+
			`if the coordinator was restored, the site's operator runs "consort lineage accept %s"`, fork.Reason, w.ID)), nil
	} else if _, unanswered := errors.AsType[*remote.Error](err); err != nil && !unanswered && ctx.Err() == nil {
		w.log.Error("the ledger's head cannot be checked", "cause", err)
		return failure(errors.New("it cannot check the ledger's head; its log says why")), nil
	}
	if err == nil {
		w.headChecked = time.Now()
	}
	return nil, err
}
