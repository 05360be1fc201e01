package coordinator

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

type jobService struct{ *Coordinator }

func (s jobService) GetJob(ctx context.Context, request *wire.GetJobRequest) (*wire.GetJobResponse, error) {
	j, err := s.jobOf(ctx, request.JobId, owner)
	if err != nil {
		return nil, err
	}
	shown, err := s.describe(ctx, j)
	return &wire.GetJobResponse{Job: shown}, err
}

func (s jobService) ListJobs(ctx context.Context, _ *wire.ListJobsRequest) (*wire.ListJobsResponse, error) {
	jobs, err := s.store.Jobs(ctx, store.Filter{Owner: unlessAdmin(ctx)})
	response := &wire.ListJobsResponse{}
	for _, j := range jobs {
		response.Jobs = append(response.Jobs, outline(j))
	}
	return response, err
}

// longPoll calls look, and again at each wake, until it has found something or the wait is over.
func (c *Coordinator) longPoll(ctx context.Context, t topic, wait *durationpb.Duration, look func() (found bool, err error)) error {
	wake, stop := c.hub.listen(t.kind, t.name)
	defer stop()
	over := time.NewTimer(min(wait.AsDuration(), wire.MaxWait))
	defer over.Stop()
	for {
		if found, err := look(); found || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-over.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s jobService) WatchJob(ctx context.Context, request *wire.WatchJobRequest) (response *wire.WatchJobResponse, err error) {
	const mostEvents = 1000
	var j *store.Job
	var events []store.Event
	err = s.longPoll(ctx, topic{eventsOf, request.JobId}, request.Wait, func() (found bool, err error) {
		// In this order, a job that has ended comes with all its events.
		if j, err = s.jobOf(ctx, request.JobId, owner); err != nil {
			return false, err
		}
		events, err = s.store.Events(ctx, j.ID, int(request.After), mostEvents)
		return len(events) > 0 || !wire.UnderWay(j.State), err
	})
	if err != nil {
		return nil, err
	}
	response = &wire.WatchJobResponse{More: len(events) == mostEvents}
	for _, event := range events {
		response.Events = append(response.Events, &wire.Event{Kind: event.Kind, Json: string(event.JSON)})
	}
	response.Job, err = s.describe(ctx, j)
	return response, err
}

func (s jobService) CancelJob(ctx context.Context, request *wire.CancelJobRequest) (*wire.CancelJobResponse, error) {
	if _, err := s.jobOf(ctx, request.JobId, owner); err != nil {
		return nil, err
	}
	err := s.amend(ctx, request.JobId, func(a *amendment) error {
		if a.job.State == wire.Done {
			return connect.Errorf(connect.CodeFailedPrecondition, "the job %s is done already", a.job.ID)
		}
		return a.setState(wire.Cancelled, callerOf(ctx).Name, "cancelled by "+callerOf(ctx).Name)
	})
	if err != nil {
		return nil, err
	}
	s.Log.Info("a job was cancelled", "job", request.JobId, "by", callerOf(ctx).Name)
	s.stopDriver(request.JobId)
	s.ended(ctx, request.JobId)
	return &wire.CancelJobResponse{}, nil
}

func (s jobService) ResumeJob(ctx context.Context, request *wire.ResumeJobRequest) (*wire.ResumeJobResponse, error) {
	j, err := s.jobOf(ctx, request.JobId, owner)
	if err != nil {
		return nil, err
	}
	if account, err := s.store.Account(ctx, j.Owner); err != nil {
		return nil, err
	} else if account.State != store.Active {
		return nil, connect.Errorf(connect.CodeFailedPrecondition, "the account of the job's owner, %s, was revoked; submit it anew", j.Owner)
	}
	if j.State == wire.Failed {
		if err := s.checkQuota(ctx, j.Owner); err != nil {
			return nil, err
		}
	}
	hadFailed := false // as of the update: it may fail after the look above
	err = s.amend(ctx, j.ID, func(a *amendment) error {
		switch hadFailed = a.job.State == wire.Failed; {
		case wire.UnderWay(a.job.State):
			return nil
		case !hadFailed:
			return connect.Errorf(connect.CodeFailedPrecondition, "the job %s is %s, and only a failed one can be resumed; submit it anew", j.ID, a.job.State)
		case a.job.Founders == 0:
			return a.setState(wire.Waiting, callerOf(ctx).Name, "")
		}
		return a.setState(wire.Running, callerOf(ctx).Name, "")
	})
	if err != nil {
		return nil, err
	}
	if hadFailed {
		s.Log.Info("a job was resumed", "job", j.ID, "by", callerOf(ctx).Name)
		s.stopDriver(j.ID) // the one that failed may still be tidying up, and would keep a new one from starting
	}
	if j.Kind != wire.CustomKind {
		s.drive(j.ID, time.Time{})
	}
	s.stateChanged(ctx, j.ID)
	return &wire.ResumeJobResponse{}, nil
}

func notDone(j *store.Job) error {
	return refuse(connect.CodeFailedPrecondition, wire.NoModel, "the job %s has no model, since its state is %s", j.ID, j.State)
}

func (s jobService) GetResult(ctx context.Context, request *wire.GetResultRequest) (*wire.GetResultResponse, error) {
	j, err := s.jobOf(ctx, request.JobId, owner)
	switch {
	case err != nil:
	case j.Kind == wire.CustomKind:
		err = fault.Input("the job %s is a custom one, and has no result but its model", j.ID)
	case j.Kind == wire.StatsKind && j.State != wire.Done:
		err = connect.Errorf(connect.CodeFailedPrecondition, "the job %s has no statistics, since its state is %s", j.ID, j.State)
	case j.Kind == wire.TrainingKind || j.State != wire.Done:
		_, err = s.modelOf(ctx, j.ID)
	}
	if err != nil {
		return nil, err
	}
	result := &wire.GetResultResponse{}
	if err = s.readPart(ctx, j.ID, resultPart, result); err == nil && proto.Size(result) == 0 {
		err = refuse(connect.CodeNotFound, wire.NoModel, "the result of the job %s was deleted, since it is older than the coordinator keeps any", j.ID)
	}
	return result, err
}
