// Package paramserver is the parameter server of Li et al. 2014. Workers pull the weights of the keys
// in a batch and push their gradient, straight to the shards. The runtime only tells them which batches to run.
package paramserver

import (
	"context"
	"errors"
	"time"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Strategy is the checkpoint, together with the partitions that it keeps. Workers' positions follow from Next.
type Strategy struct {
	Next      share   `json:"next"`
	Stretches int64   `json:"stretches"`
	Steps     int64   `json:"steps"`
	Pushes    int64   `json:"pushes"`
	Rows      int64   `json:"rows"`
	RoundLoss float64 `json:"round_loss"` // summed over RoundRows
	RoundRows int64   `json:"round_rows"`
	Workers   int     `json:"workers"` // the most at once
	Threads   int     `json:"threads"`
	Log       stepLog `json:"log"`
	Saved     string  `json:"saved"` // the hash of the kept partitions, if there are any

	shards
}

// Start fills the shards with zeros, or with the given weights.
func (s *Strategy) Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	if from == nil {
		return s.open(ctx, r, a.Plan, nil)
	}
	states := from.Sparse.States(ruleOf(a.Plan), a.Job.Strategy.Partitions)
	if err := s.open(ctx, r, a.Plan, given(states)); err != nil {
		return err
	}
	return s.keep(r, a.Plan, given(states))
}

// Regroup has nothing to do: each stretch is of the members that there are.
func (s *Strategy) Regroup(context.Context, *fed.Round, *plan.Plan) error { return nil }

// Snapshot points at the shards.
func (s *Strategy) Snapshot() plan.Snapshot {
	return plan.Snapshot{Generation: s.generation, SavedHash: s.Saved}
}

// Step runs one stretch: every worker takes the same share of its batches in the round.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (progress plan.Progress, err error) {
	if s.controls == nil { // after a restart
		if err := s.open(ctx, r, p, s.kept(r)); err != nil {
			return progress, err
		}
	}
	if s.Next.Round != r.Number {
		s.Next, s.RoundLoss, s.RoundRows = share{Round: r.Number, Of: stretchesIn(p)}, 0, 0
	}
	s.Next.skipIdle(p)
	s.Stretches++
	in := &request{Generation: s.generation, Stretch: s.Stretches, Share: s.Next}
	stretch := &shard.Stretch{Number: s.Stretches, Rate: p.Job.Local.LearningRate(r.Number - 1), Readers: p.Census.Present()}
	if limit := int64(p.Job.Stop.Updates); limit > 0 {
		in.Share.trimTo(limit-s.Pushes, p)
	}
	stretch.Workers = in.Share.workers(p)
	if p.Job.Members.Quorum < 1 { // the others must have time left to finish
		stretch.Patience = p.Job.Members.Deadline / 2
	}
	began := time.Now()
	report, err := s.run(ctx, r, stretch, in)
	if err != nil {
		return progress, err
	}
	if err := checkReport(report, stretch); err != nil {
		return progress, err
	}
	s.Next.Number++
	progress = s.record(p, stretch, report, began)
	if in.Share.Keep > 0 && s.Pushes >= int64(p.Job.Stop.Updates) { // even in the last round, which it has cut short
		progress.Done = run.ByUpdates
	}
	return progress, nil
}

func (s *Strategy) run(ctx context.Context, r *fed.Round, stretch *shard.Stretch, in *request) (*shard.Report, error) {
	if _, err := s.all(ctx, r, shard.Command{Begin: stretch}); err != nil {
		return nil, err
	}
	sites := make([]string, len(stretch.Workers))
	for i, worker := range stretch.Workers {
		sites[i] = worker.Name
	}
	workErr := trainOp(nil).Together(ctx, r, sites, in, func(site string, failure *fed.Failure) error {
		command := shard.Command{Dismiss: site}
		if failure.Left {
			command = shard.Command{Expel: site}
		}
		_, err := s.all(ctx, r, command)
		return err
	})
	if _, isShort := errors.AsType[*fed.QuorumError](workErr); workErr != nil && !isShort {
		return nil, workErr
	}
	// If a shard is lost, that is why the workers have failed.
	answer, err := s.all(ctx, r, shard.Command{Report: true})
	if err != nil {
		return nil, err
	}
	return answer.Report, workErr
}

func checkReport(report *shard.Report, stretch *shard.Stretch) error {
	isSound := report != nil
	if isSound {
		pushes := len(report.Steps)
		isSound = pushes > 0 && len(report.Workers) == pushes && len(report.Rows) == pushes && len(report.Losses) == pushes && len(report.Seconds) == pushes
	}
	for i := 0; isSound && i < len(report.Steps); i++ {
		isSound = report.Workers[i] >= 0 && int(report.Workers[i]) < len(stretch.Workers) && report.Rows[i] > 0
	}
	if !isSound {
		return errors.New("the workers have answered, but the first shard reports none of their pushes, or malformed ones")
	}
	return nil
}

func (s *Strategy) record(p *plan.Plan, stretch *shard.Stretch, report *shard.Report, began time.Time) plan.Progress {
	unit, loss, rows := p.Design.Schema.LossUnit(), 0.0, int64(0)
	for i, step := range report.Steps {
		loss, rows = loss+unit*report.Losses[i], rows+int64(report.Rows[i])
		s.Pushes, s.Steps = s.Pushes+1, step
		s.Log.add(s.Pushes, step, stretch.Workers[report.Workers[i]].Name, unit*report.Losses[i]/float64(report.Rows[i]), began, report.Seconds[i])
	}
	s.Log.Elapsed += time.Since(began).Seconds()
	s.Rows, s.RoundRows, s.RoundLoss = s.Rows+rows, s.RoundRows+rows, s.RoundLoss+loss
	s.Workers, s.Threads = max(s.Workers, len(stretch.Workers)), report.Threads
	return plan.Progress{
		Loss: s.RoundLoss / float64(s.RoundRows), Updates: len(report.Steps),
		Stretch: &plan.Stretch{Loss: loss / float64(rows), Steps: s.Steps, Done: s.Next.Number, Of: s.Next.Of},
	}
}

// Describe adds the steps to a finished job's result.
func (s *Strategy) Describe(j *job.Job, result *run.Result) {
	work := &run.Work{Steps: s.Steps, Workers: s.Workers, Threads: s.Threads, Partitions: j.Strategy.Partitions, Shards: j.Strategy.Shards}
	if seconds := result.Summary.TrainSeconds; seconds > 0 {
		work.RowsPerSecond = float64(s.Rows) / seconds
	}
	result.Summary.Work, result.Steps = work, s.Log.steps()
}
