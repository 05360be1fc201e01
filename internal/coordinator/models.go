package coordinator

import (
	"context"
	"errors"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// modelOf is jobOf for a job that has a model.
func (c *Coordinator) modelOf(ctx context.Context, id string) (*store.Job, error) {
	j, err := c.jobOf(ctx, id, reader)
	switch {
	case err != nil:
		return nil, err
	case j.Kind == wire.StatsKind:
		return nil, refuse(connect.CodeNotFound, wire.NoModel, `the job %[1]s only gathers statistics, and has no model; its owner sees them with "consort job wait %[1]s"`, j.ID)
	case j.State != wire.Done:
		return nil, notDone(j)
	case j.ModelHash == "":
		what := map[bool]string{true: "the model of the job %s was deleted", false: "the job %s has ended without a model"}[j.ModelTag != ""]
		return nil, refuse(connect.CodeNotFound, wire.NoModel, what, j.ID)
	}
	return j, nil
}

func modelFile(j *store.Job) *wire.Blob {
	if j.ModelHash == "" {
		return nil
	}
	return &wire.Blob{Sha256: j.ModelHash, Size: j.ModelSize}
}

func (c *Coordinator) describeModel(ctx context.Context, j *store.Job) (m *wire.Model, err error) {
	m = &wire.Model{JobId: j.ID, JobName: j.Name, Owner: j.Owner, File: modelFile(j), Created: timestamppb.New(j.Since)}
	if owns(ctx, j) {
		m.Readers, err = c.store.Readers(ctx, j.ID)
	}
	return m, err
}

func (s jobService) ListModels(ctx context.Context, _ *wire.ListModelsRequest) (*wire.ListModelsResponse, error) {
	jobs, err := s.store.Jobs(ctx, store.Filter{Reader: unlessAdmin(ctx)})
	response := &wire.ListModelsResponse{}
	for _, j := range jobs {
		r := outsider
		if j.ModelHash != "" && err == nil {
			r, err = s.relationOf(ctx, j)
		}
		if r >= reader && err == nil {
			var m *wire.Model
			m, err = s.describeModel(ctx, j)
			response.Models = append(response.Models, m)
		}
	}
	return response, err
}

func (s jobService) GetModel(ctx context.Context, request *wire.GetModelRequest) (*wire.GetModelResponse, error) {
	j, err := s.modelOf(ctx, request.JobId)
	if err != nil {
		return nil, err
	}
	m, err := s.describeModel(ctx, j)
	return &wire.GetModelResponse{Model: m}, err
}

func (s jobService) DeleteModel(ctx context.Context, request *wire.DeleteModelRequest) (*wire.DeleteModelResponse, error) {
	j, err := s.jobOf(ctx, request.JobId, owner)
	if err != nil {
		return nil, err
	}
	if j.State != wire.Done {
		return nil, notDone(j)
	}
	if j.ModelTag == "" {
		_, err := s.modelOf(ctx, j.ID)
		return nil, err
	}
	err = s.amend(ctx, j.ID, func(a *amendment) error { return a.deleteModel(callerOf(ctx).Name) })
	if err != nil {
		return nil, err
	}
	s.Log.Info("a model was deleted", "job", j.ID, "by", callerOf(ctx).Name)
	return &wire.DeleteModelResponse{}, s.storage.Tidy(ctx, j.ID)
}

func (s jobService) SetReader(ctx context.Context, request *wire.SetReaderRequest) (*wire.SetReaderResponse, error) {
	j, err := s.jobOf(ctx, request.JobId, owner)
	if err != nil {
		return nil, err
	}
	account, err := s.store.Account(ctx, request.Account)
	if errors.Is(err, store.ErrNotFound) || err == nil && request.MayRead && account.State == store.Revoked {
		return nil, fault.Input("there is no account %s; check the spelling, or have an admin invite it", fault.Quote(request.Account))
	} else if err != nil {
		return nil, err
	}
	return &wire.SetReaderResponse{}, s.amend(ctx, j.ID, func(a *amendment) error {
		member, err := a.Member(account.Name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		changed, err := a.SetReader(account.Name, request.MayRead)
		hasRight := account.Name == j.Owner || account.Role == identity.Admin || member != nil && member.State == wire.Joined
		if !changed && err == nil && hasRight && !request.MayRead {
			return fault.Input("%s is the job's owner, one of its members or an admin, and only a right from \"consort model grant\" can be withdrawn", account.Name)
		}
		if !changed {
			return err
		}
		access := a.entry(ledger.Access, callerOf(ctx).Name)
		access.Subject, access.State = account.Name, map[bool]string{true: ledger.Granted, false: ledger.Withdrawn}[request.MayRead]
		return a.Append(access)
	})
}
