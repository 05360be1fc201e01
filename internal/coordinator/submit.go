package coordinator

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// Limits on jobs.
const (
	mostSets      = 1000
	mostNameBytes = 200
)

func parseJob(request *wire.SubmitJobRequest) (*job.Job, *strategy.Policy, error) {
	j, err := job.Parse(fault.Printable(cmp.Or(request.FileName, "job.yaml")), []byte(request.Text), job.Options{Set: request.Set, Deployed: true})
	if err != nil {
		return nil, nil, err
	}
	if j.Model.From != "" {
		j.Model.From = baseName(j.Model.From)
	}
	if j.Agent() != "" {
		j.Prune.Agent = baseName(j.Prune.Agent)
	}
	if (j.Agent() != "") != (len(request.Agent) > 0) {
		return nil, nil, fault.Input("the request must hold an agent's file if the job has prune.agent, and only then")
	}
	policy, err := strategy.ParseAgent(j, request.Agent)
	return j, policy, err
}

// baseName leaves out the folders of the owner's machine, which are nobody else's business.
func baseName(file string) string {
	return path.Base(strings.ReplaceAll(source.Redacted(file), `\`, "/"))
}

func (s jobService) SubmitJob(ctx context.Context, request *wire.SubmitJobRequest) (*wire.SubmitJobResponse, error) {
	submitted, err := s.submit(ctx, request, wire.TrainingKind)
	return &wire.SubmitJobResponse{Job: submitted}, err
}

func (s jobService) submit(ctx context.Context, request *wire.SubmitJobRequest, kind string) (*wire.Job, error) {
	if len(request.Set) > mostSets {
		return nil, fault.Input("a job takes at most %d settings by --set; put them in its file", mostSets)
	}
	j, _, err := parseJob(request)
	if err == nil && kind == wire.StatsKind {
		_, err = j.ForStats() // the job is offered as it is written, and each end then does this
	}
	if err != nil {
		return nil, err
	}
	if request.Id = cmp.Or(request.Id, wire.NewJobID(j.Name)); !wire.IsJobID(request.Id) {
		return nil, fault.Input("%s cannot be a job's id; use %s", fault.Quote(request.Id), wire.JobIDRule)
	}
	if _, err = s.store.Job(ctx, request.Id); errors.Is(err, store.ErrNotFound) {
		err = s.create(ctx, j, request, kind)
	}
	if err != nil && !errors.Is(err, store.ErrTaken) {
		return nil, err
	}
	// Whether it was made now or before, it is the caller's job only if the request is the same.
	stored, err := s.store.Job(ctx, request.Id)
	before := &wire.SubmitJobRequest{}
	if err == nil {
		err = s.readPart(ctx, request.Id, requestPart, before)
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && (stored.Owner != callerOf(ctx).Name || stored.Kind != kind || !proto.Equal(before, request)) {
		return nil, connect.Errorf(connect.CodeAlreadyExists, "the id %s belongs to another job, or to this one with other settings; choose another --id", request.Id)
	}
	if err != nil {
		return nil, err
	}
	if wire.UnderWay(stored.State) {
		s.drive(stored.ID, time.Time{})
	}
	return s.describe(ctx, stored)
}

func (s jobService) create(ctx context.Context, j *job.Job, request *wire.SubmitJobRequest, kind string) (err error) {
	if err := checkDeployable(j); err != nil {
		return err
	}
	if err := s.checkQuota(ctx, callerOf(ctx).Name); err != nil {
		return err
	}
	if err := s.checkSpelling(ctx, j); err != nil {
		return err
	}
	if j.Data.Name, err = s.dataNameOf(ctx, j); err != nil {
		return err
	}
	offer := &wire.Offer{JobId: request.Id, Stats: kind == wire.StatsKind}
	parts := map[string]proto.Message{requestPart: request}
	if j.Model.From != "" {
		if parts[storage.FromPart], offer.SchemaJson, err = s.takeModel(ctx, j, request); err != nil {
			return err
		}
	} else if request.From != nil {
		return fault.Input("the request names a model to start from, but the job has no model.from; remove one, or add the other")
	}
	return s.offer(ctx, j, offer, parts)
}

// offer stores the caller's job with some parts, opens its ledger, and tells its sites.
func (c *Coordinator) offer(ctx context.Context, j *job.Job, offer *wire.Offer, parts map[string]proto.Message) error {
	text, err := j.YAML()
	if err != nil {
		return err
	}
	offer.Owner, offer.JobYaml, parts[offerPart] = callerOf(ctx).Name, string(text), offer
	stored := &store.Job{
		ID: offer.JobId, Kind: wire.TrainingKind, Name: j.Name, Owner: offer.Owner, Data: j.Data.Name,
		Open: j.Members.Sites == nil, Created: c.Now(), State: wire.Waiting, Rounds: j.Stop.Rounds,
	}
	request := parts[requestPart].(*wire.SubmitJobRequest)
	first := &ledger.Entry{
		SHA256: wire.Hash([]byte(request.Text)), Terms: offer.Terms(),
		Metadata: map[string]string{"name": j.Name, "data": j.Data.Name, "offer_sha256": wire.Hash(text)},
	}
	if from, ok := parts[storage.FromPart].(*wire.Blob); ok {
		first.Metadata["from_sha256"] = from.Sha256
	}
	if len(request.Agent) > 0 {
		first.Metadata["agent_sha256"] = wire.Hash(request.Agent)
	}
	if v := offer.Valuation; v != nil {
		stored.Kind, stored.Rounds, first.Metadata["values"] = wire.ValuationKind, int(v.Trainings), v.JobId
	}
	if offer.Stats {
		stored.Kind, stored.Rounds, first.Metadata["kind"] = wire.StatsKind, 0, wire.StatsKind
	}
	if err := c.createJob(ctx, stored, j.Members.Listed(), parts, first); err != nil {
		return err
	}
	c.stateChanged(ctx, stored.ID)
	return nil
}

// createJob stores a job of any kind, and the first entry of its ledger.
func (c *Coordinator) createJob(ctx context.Context, j *store.Job, named []string, parts map[string]proto.Message, first *ledger.Entry) error {
	first.Kind, first.Origin, first.Time = ledger.Job, j.Owner, j.Created
	err := c.amendEach(ctx, func(each func(store.Amendment) error) error { return c.store.CreateJob(ctx, j, named, each) }, func(a *amendment) error {
		for name, part := range parts {
			if err := a.setPart(name, part); err != nil {
				return err
			}
		}
		return a.Append(first)
	})
	if err == nil {
		c.Log.Info("a job was submitted", "job", j.ID, "kind", j.Kind, "owner", j.Owner, "data", j.Data)
	}
	return err
}
