package coordinator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// takeModel is copyModel from an upload, or from an earlier job.
func (s jobService) takeModel(ctx context.Context, j *job.Job, request *wire.SubmitJobRequest) (file *wire.Blob, schemaJSON string, err error) {
	source := storage.UploadedModelKey(callerOf(ctx).Name, request.From.GetSha256())
	if request.From == nil {
		earlier, err := s.modelOf(ctx, j.Model.From)
		if refusal, ok := errors.AsType[*connect.Error](err); ok {
			return nil, "", j.Errorf("model.from", "is neither a file nor a job with a model: %s", refusal.Message())
		} else if err != nil {
			return nil, "", err
		}
		source = storage.JobKey(earlier.ID, earlier.ModelHash, earlier.ModelTag)
		if earlier.ModelSize > model.MaxFileBytes {
			return nil, "", tooLarge("the model of model.from", earlier.ModelSize, model.MaxFileBytes)
		}
	} else if !wire.IsHash(source.Hash) {
		return nil, "", fault.Input("from.sha256 must be a SHA-256 in lower-case hex")
	}
	if request.From != nil {
		defer func() { _ = s.blobs.Delete(ctx, source) }() // a later upload pushes out what is left
	}
	return s.copyModel(ctx, j, request.Id, source)
}

// copyModel gives a job its own copy of the model that it starts from, and makes the job agree with it.
func (s jobService) copyModel(ctx context.Context, j *job.Job, id string, source blob.Key) (file *wire.Blob, schemaJSON string, err error) {
	content, err := blob.Read(ctx, s.blobs, source, blob.Fresh)
	if blob.IsLost(err) {
		return nil, "", connect.NewError(connect.CodeFailedPrecondition, "the coordinator does not hold the model of model.from, or it is damaged; upload it again")
	} else if err != nil {
		return nil, "", err
	}
	from, err := model.ParseFor(j, content)
	if err != nil {
		return nil, "", j.Errorf("model.from", "cannot be read as a model: %v", err)
	}
	if err := strategy.InheritFrom(j, from.Design); err != nil {
		return nil, "", err
	}
	var schema []byte
	if !from.HasTrainer() {
		schema, err = json.Marshal(from.Schema)
	}
	if err != nil {
		return nil, "", err
	}
	return &wire.Blob{Sha256: source.Hash, Size: int64(len(content))}, string(schema), s.blobs.Put(ctx, storage.JobKey(id, source.Hash, storage.FromTag), bytes.NewReader(content), true)
}
