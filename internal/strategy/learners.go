package strategy

import (
	"context"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/strategy/async"
	"github.com/consort-fl/consort/internal/strategy/average"
	"github.com/consort-fl/consort/internal/strategy/histogram"
	"github.com/consort-fl/consort/internal/strategy/newton"
	"github.com/consort-fl/consort/internal/strategy/paramserver"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/strategy/prune"
	"github.com/consort-fl/consort/internal/strategy/ring"
	"github.com/consort-fl/consort/internal/strategy/stats"
)

// learner is what differs between strategies. It is a pointer to its own state.
type learner interface {
	// Start runs once the plan is agreed. from is nil unless the job starts warm.
	Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error
	Step(ctx context.Context, r *fed.Round, p *plan.Plan) (plan.Progress, error)
	// Regroup runs before a Step whose members differ from the last one's.
	Regroup(ctx context.Context, r *fed.Round, p *plan.Plan) error
	Snapshot() plan.Snapshot
}

// estimator is a learner that has more to report than its model.
type estimator interface {
	Estimates() (coefficients []run.Coefficient, warnings []string)
}

// describer is a learner that adds to a finished job's result.
type describer interface {
	Describe(j *job.Job, result *run.Result)
}

// halves are a strategy's: the coordinator's and the sites'.
type halves struct {
	new func() learner
	ops func(*job.Job, shard.Dial) []fed.Handler
}

var learners = map[string]halves{
	job.FedAvg:    {func() learner { return &average.Strategy{} }, fixed(average.Ops)},
	job.FedProx:   {func() learner { return &average.Strategy{} }, fixed(average.Ops)},
	job.Scaffold:  {func() learner { return &average.Scaffold{} }, fixed(average.ScaffoldOps)},
	job.FedAsync:  {func() learner { return unwaiting(&async.FedAsync{}) }, fixed(average.Ops)},
	job.FedBuff:   {func() learner { return unwaiting(&async.FedBuff{}) }, fixed(average.Ops)},
	job.SemiSync:  {func() learner { return unwaiting(&async.SemiSync{}) }, fixed(average.Ops)},
	job.Ring:      {func() learner { return &ring.Strategy{Passenger: &ring.Network{}} }, fixed(average.Ops)},
	job.Histogram: {func() learner { return &histogram.Strategy{} }, fixed(histogram.Ops)},
	ringOfTrees:   {func() learner { return &ring.Strategy{Passenger: &histogram.Visitor{}} }, fixed(histogram.VisitorOps)},
	privateTrees:  {func() learner { return &histogram.Private{} }, fixed(histogram.PrivateOps)},
	job.Newton:    {func() learner { return &newton.Strategy{} }, fixed(newton.Ops)},

	job.ParameterServer: {func() learner { return sharded(&paramserver.Strategy{}) }, func(_ *job.Job, dial shard.Dial) []fed.Handler { return paramserver.Ops(dial) }},
	pruned:              {func() learner { return steered(&prune.Strategy{}) }, func(j *job.Job, _ shard.Dial) []fed.Handler { return prune.OpsOf(j) }},
}

const ringOfTrees, privateTrees, pruned = "ring of trees", "private trees", "pruned"

func learnerOf(j *job.Job) string {
	if j.Strategy.Type == job.Ring && job.HasTrees(j.Model.Type) {
		return ringOfTrees
	}
	if j.Strategy.Type == job.Histogram && j.IsPrivate() {
		return privateTrees
	}
	if j.Prune != nil {
		return pruned
	}
	return j.Strategy.Type
}

func fixed(ops []fed.Handler) func(*job.Job, shard.Dial) []fed.Handler {
	return func(*job.Job, shard.Dial) []fed.Handler { return ops }
}

// OpsOf lists all that a job may ask of a site. dial is how the site reaches shards, and nil if the ops are only described.
func OpsOf(j *job.Job, dial shard.Dial) []fed.Handler {
	if j.Stats != nil {
		return stats.Ops
	}
	score := map[bool]fed.Handler{false: scoreOp(j, dial), true: noisyScoreOp}[j.IsPrivate()]
	return slices.Concat(plan.OpsOf(j), learners[learnerOf(j)].ops(j, dial), []fed.Handler{score}, fed.MaskingOps(j))
}
