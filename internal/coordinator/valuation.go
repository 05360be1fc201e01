package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/value"
	"github.com/consort-fl/consort/internal/wire"
)

// A valuation is one job, so that a site approves it once. Its driver trains the valued
// job once for each coalition, from a blank checkpoint, and commits each outcome as an event.

func (s jobService) StartValuation(ctx context.Context, request *wire.StartValuationRequest) (*wire.StartValuationResponse, error) {
	v := &wire.Valuation{JobId: request.Valuation.GetJobId(), Metric: request.Valuation.GetMetric(), Permutations: request.Valuation.GetPermutations()}
	valued, err := s.jobOf(ctx, v.JobId, owner)
	switch {
	case err != nil:
		return nil, err
	case valued.Kind == wire.CustomKind:
		return nil, fault.Input("the job %s is a custom one, which only its owner's program can train; assign its values through the client", valued.ID)
	case valued.Kind == wire.StatsKind:
		return nil, fault.Input("the job %s only gathers statistics; give the id of a job that has trained a model", valued.ID)
	case valued.Kind != wire.TrainingKind:
		return nil, fault.Input("the job %s is itself a valuation; give the id of the job that it values", valued.ID)
	case valued.State != wire.Done:
		return nil, connect.Errorf(connect.CodeFailedPrecondition, "the job %s is %s; its sites can be valued once it is done", valued.ID, valued.State)
	}
	summary, err := s.summaryOf(ctx, valued.ID)
	if err != nil {
		return nil, err
	} else if summary != nil {
		dropDefaults(v, summary)
	}
	id, err := s.findValuation(ctx, v)
	if errors.Is(err, store.ErrNotFound) {
		err = s.createValuation(ctx, id, valued, summary, v)
	}
	if err == nil || errors.Is(err, store.ErrTaken) {
		err = s.readPart(ctx, id, valuationPart, v)
	}
	if err != nil {
		return nil, err
	}
	return &wire.StartValuationResponse{Id: id, Valuation: v}, s.takeUp(ctx, id, v)
}

// dropDefaults makes a valuation that spells out its defaults equal to one that does not.
func dropDefaults(v *wire.Valuation, summary *run.Summary) {
	if value.IsDefaultMetric(v.Metric) && slices.Contains(job.MetricsOf(summary.Task), v.Metric) {
		v.Metric = ""
	}
	if _, trainers := lastMembers(summary); len(trainers) > value.MostExactSites && v.Permutations == value.DefaultPermutations {
		v.Permutations = 0
	}
}

// lastMembers returns the members at a job's end, and those of them that have training rows.
func lastMembers(summary *run.Summary) (members, trainers []string) {
	for _, name := range slices.Sorted(maps.Keys(summary.Sites)) {
		if site := summary.Sites[name]; !site.External && site.Left == 0 {
			if members = append(members, name); site.TrainRows > 0 {
				trainers = append(trainers, name)
			}
		}
	}
	return members, trainers
}

// takeUp has a valuation go on. One that is done credits its sites again, since
// another may have superseded its values, and rewards by these may be about to follow.
func (s jobService) takeUp(ctx context.Context, id string, v *wire.Valuation) error {
	j, err := s.store.Job(ctx, id)
	switch {
	case err != nil:
	case j.State == wire.Failed:
		_, err = s.ResumeJob(ctx, &wire.ResumeJobRequest{JobId: id})
	case wire.UnderWay(j.State):
		s.drive(id, time.Time{})
	case j.State == wire.Done:
		stored, result := &wire.GetResultResponse{}, &value.Result{}
		if err = s.readPart(ctx, id, resultPart, stored); err == nil {
			err = json.Unmarshal([]byte(stored.SummaryJson), result)
		}
		if err == nil {
			err = s.creditSites(ctx, id, v, result)
		}
	}
	return err
}

// creditSites puts a valuation's values into the valued job's ledger, unless they are its latest.
func (c *Coordinator) creditSites(ctx context.Context, id string, v *wire.Valuation, result *value.Result) error {
	var credits []*wire.Credit
	for _, name := range v.Sites {
		site := result.Sites[name]
		credit := &wire.Credit{Kind: ledger.Contribution, Member: name, Amount: site.Value, Metadata: map[string]string{"valuation": id, "metric": result.Metric}}
		if credits = append(credits, credit); site.StandardError != nil {
			credit.Metadata["standard_error"] = strconv.FormatFloat(*site.StandardError, 'g', -1, 64)
		}
	}
	return c.addCredits(ctx, v.JobId, ledger.Coordinator, credits)
}

// findValuation returns the id of the caller's equal valuation or, with store.ErrNotFound, one for it.
// It passes over one that can never finish: a site that has left a job cannot return to it.
func (s jobService) findValuation(ctx context.Context, v *wire.Valuation) (string, error) {
	const stemLength, hashLength = 48, 8
	caller := callerOf(ctx).Name
	for try := 0; ; try++ {
		hash := wire.Hash(fmt.Appendf(nil, "%q %q %q %d %d", caller, v.JobId, v.Metric, v.Permutations, try))
		id := v.JobId[:min(len(v.JobId), stemLength)] + "-value-" + hash[:hashLength]
		j, err := s.store.Job(ctx, id)
		if err != nil {
			return id, err
		}
		members, err := s.store.Members(ctx, id)
		isDeserted := j.State == wire.Failed && slices.ContainsFunc(members, func(m *store.Member) bool { return m.State == wire.Left })
		if err != nil || j.Kind == wire.ValuationKind && j.Owner == caller && j.State != wire.Cancelled && !isDeserted {
			return id, err
		}
	}
}

// summaryOf returns nil once the job's model has been deleted.
func (c *Coordinator) summaryOf(ctx context.Context, id string) (summary *run.Summary, err error) {
	result := &wire.GetResultResponse{}
	if err := c.readPart(ctx, id, resultPart, result); err != nil || result.SummaryJson == "" {
		return nil, err
	}
	return summary, json.Unmarshal([]byte(result.SummaryJson), &summary)
}

func (s jobService) createValuation(ctx context.Context, id string, valued *store.Job, summary *run.Summary, v *wire.Valuation) error {
	request, offer := &wire.SubmitJobRequest{}, &wire.Offer{}
	if err := errors.Join(s.readPart(ctx, valued.ID, requestPart, request), s.readPart(ctx, valued.ID, offerPart, offer)); err != nil {
		return err
	}
	if summary == nil {
		return connect.Errorf(connect.CodeFailedPrecondition, "the model of the job %s was deleted, and its summary with it; submit the job anew", valued.ID)
	}
	var members []string
	members, v.Sites = lastMembers(summary)
	j, _, err := parseJob(request)
	if err != nil {
		return err
	}
	game, err := value.NewGame(v.Sites, j.Seed, int(v.Permutations))
	if err != nil {
		return err
	}
	j.Data.Name, v.Trainings = valued.Data, int32(game.Trainings())
	if j, err = j.ForValuation(members, v.Metric); err != nil {
		return err
	}
	if err := errors.Join(strategy.CheckValuable(j, summary), s.checkQuota(ctx, callerOf(ctx).Name)); err != nil {
		return err
	}
	parts := map[string]proto.Message{requestPart: request, valuationPart: v}
	if j.Model.From != "" {
		from := &wire.Blob{}
		if err := s.readPart(ctx, valued.ID, storage.FromPart, from); err != nil {
			return err
		}
		if parts[storage.FromPart], _, err = s.copyModel(ctx, j, id, storage.JobKey(valued.ID, from.Sha256, storage.FromTag)); err != nil {
			return err
		}
	}
	offer.JobId, offer.Valuation = id, v
	return s.offer(ctx, j, offer, parts)
}

// loadValuation returns the valued job as the sites were offered it.
func (d *driver) loadValuation(ctx context.Context, j *job.Job) (*job.Job, error) {
	d.valuation = &wire.Valuation{}
	members, err := d.store.Members(ctx, d.id)
	if err = errors.Join(err, d.readPart(ctx, d.id, valuationPart, d.valuation)); err != nil {
		return nil, ofStorage(err)
	}
	return j.ForValuation(namesOf(members), d.valuation.Metric)
}

// value runs the trainings that have no outcome yet, and then finishes.
func (d *driver) value(ctx context.Context, stored *store.Job) error {
	valued := d.job
	game, err := value.NewGame(d.valuation.Sites, valued.Seed, int(d.valuation.Permutations))
	if err != nil {
		return err
	}
	events, err := d.store.Events(ctx, d.id, 0, game.Trainings())
	if err != nil {
		return ofStorage(err)
	}
	worths := make([]value.Worth, game.Trainings())
	for d.training = range worths {
		worth := &worths[d.training]
		if d.training < len(events) {
			err = json.Unmarshal(events[d.training].JSON, worth)
		} else if *worth, err = strategy.Appraise(valued, game, d.training, func(j *job.Job) (*run.Result, error) {
			d.job = j
			return d.train(ctx, stored)
		}); err == nil {
			stored.Checkpoint, err = "", d.commitWorth(ctx, worth)
		}
		if err != nil {
			return err
		}
	}
	return d.finishValuation(ctx, game.Solve(valued.Name, worths), worths[0].ModelSHA256)
}

// commitWorth ends a training: its outcome takes the place of its checkpoint and its tasks.
func (d *driver) commitWorth(ctx context.Context, worth *value.Worth) error {
	content, err := json.Marshal(worth)
	if err != nil {
		return err
	}
	e := &ledger.Entry{
		Kind: ledger.Coalition, Origin: ledger.Coordinator, Round: d.training + 1, Time: d.Now(), SHA256: worth.ModelSHA256,
		Metadata: map[string]string{"sites": strings.Join(worth.Sites, ",")},
	}
	if !worth.Idle {
		e.Amount = &worth.Value
	}
	commit := &store.Commit{Lease: d.lease, Round: e.Round, Events: []store.Event{{Kind: wire.CoalitionEvent, JSON: content}}, Entries: []*ledger.Entry{e}}
	tasks, err := d.store.Tasks(ctx, d.id)
	if err != nil {
		return ofStorage(err)
	}
	for _, task := range tasks {
		commit.Withdraw = append(commit.Withdraw, task.Ticket)
	}
	defer d.hub.wake(eventsOf, d.id)
	return ofStorage(d.store.Commit(ctx, d.id, commit))
}

// finishValuation credits the sites first. Doing so again, after a crash, adds nothing.
func (d *driver) finishValuation(ctx context.Context, result *value.Result, modelOfAll string) error {
	summary, err := d.summaryOf(ctx, d.valuation.JobId)
	if err != nil {
		return ofStorage(err)
	}
	if summary != nil && summary.ModelSHA256 != modelOfAll {
		result.Warnings = append(result.Warnings, "training on all sites again gave another model than the job's, as when data or members have changed; the values are for the sites as they are now")
	}
	content, err := json.Marshal(result)
	if err != nil {
		return err
	}
	if err := d.creditSites(ctx, d.id, d.valuation, result); err != nil {
		return ofStorage(err)
	}
	d.log.Info("the sites are valued", "valued", d.valuation.JobId)
	return d.finishWithoutModel(ctx, content)
}
