package strategy

import (
	"context"
	"fmt"
	"math"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/privacy"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// noisyScores is the summand of a private job's one scoring.
type noisyScores struct {
	Validation noisySums `json:"validation"`
	Test       noisySums `json:"test"`
}

type noisySums struct {
	Rows int64     `json:"rows" mask:"public"`
	Sums []float64 `json:"sums"`
}

// report takes the multiplier of the noise in the sums.
func (n *noisyScores) report(spec metric.Bounded, noise float64) run.Scores {
	deviation := noise * spec.Sensitivity()
	return run.Scores{Validation: spec.Estimate(n.Validation.Sums, n.Validation.Rows, deviation), Test: spec.Estimate(n.Test.Sums, n.Test.Rows, deviation)}
}

func boundedMetrics(j *job.Job, design *model.Design) metric.Bounded {
	low, high := design.Schema.Bounds(j)(design.Schema.Rules.Label)
	return metric.Bounded{Spec: metricsOf(j, design), Low: low, High: high}
}

// sumBounded gives some rows' sums, which have no noise yet.
func sumBounded(ctx context.Context, spec metric.Bounded, m *model.Model, rows map[data.Split][]plan.Rows, threads int) (*noisyScores, error) {
	out := &noisyScores{}
	for i, into := range []*noisySums{&out.Validation, &out.Test} {
		into.Sums = make([]float64, spec.Len())
		for _, part := range rows[scoredSplits[i]] {
			into.Rows += int64(part.Len())
			if err := m.ScoreBounded(ctx, part.Encoded, part.Index, threads, spec, into.Sums); err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

var noisyScoreOp = &fed.Op[plan.Snapshot, noisyScores]{
	Name: "score.noisy", Scores: true,
	Sends: "once, the last model's errors on the held-out rows, as sums and as counts per class and predicted risk",
	Run: func(ctx context.Context, call *fed.Call, in *plan.Snapshot) (*noisyScores, error) {
		site, err := plan.At(call)
		if err != nil {
			return nil, err
		}
		m, err := site.CheckedModel(call, in)
		if err != nil {
			return nil, err
		}
		budget, err := plan.ScoringBudget(call.Job)
		if err != nil {
			return nil, err
		}
		return fed.Release(call, fed.ForScoring, fmt.Sprint(call.Round), budget, func() (*noisyScores, error) {
			spec := boundedMetrics(call.Job, site.Design)
			out, err := sumBounded(ctx, spec, m, site.Splits, call.Threads)
			if err != nil {
				return nil, err
			}
			if call.Job.IsMasked() {
				_ = call.Keep(func() any { return run.OwnScores{Round: call.Round, Scores: out.report(spec, 0)} }) // which is not worth the one turn
			}
			for _, split := range []noisySums{out.Validation, out.Test} {
				if split.Rows > 0 {
					privacy.AddNoise(privacy.NewSource(), split.Sums, spec.Sensitivity(), budget.Noise)
				}
			}
			return out, nil
		})
	},
}

// scoreNoisily adds the sites' rows to a model's central scores, if it is the job's last.
func (s *Job) scoreNoisily(ctx context.Context, r *fed.Round, parameters plan.Snapshot, result *scores, isLast bool) (*scores, error) {
	if !isLast {
		return result, nil
	}
	m, err := s.plan.Model(r, parameters)
	if err != nil {
		return nil, err
	}
	census, spec := s.plan.Census, boundedMetrics(s.job, s.plan.Design)
	op := noisyScoreOp.Expecting(func(site string, part *noisyScores) error {
		return census.CheckScored(site, part.Validation.Rows, part.Test.Rows)
	})
	budget, _ := plan.ScoringBudget(s.job) // the plan has fitted it
	result.sites = map[string]run.Scores{}
	sum := func(sites []string, central map[data.Split][]plan.Rows) (*noisyScores, error) {
		total, err := sumBounded(ctx, spec, m, central, s.options.Threads)
		if err == nil {
			_, err = op.SumEach(ctx, r, sites, &parameters, total, func(site string, part *noisyScores) {
				if result.sites[site], result.Noised = (run.Scores{}), true; !s.job.IsMasked() {
					result.sites[site] = part.report(spec, budget.Noise)
				}
			})
		}
		return total, err
	}
	if _, err := sum(census.Externals(), nil); err != nil {
		return nil, err
	}
	total, err := sum(census.Scorers(), s.central)
	if err != nil {
		return nil, err
	}
	noisy := total.report(spec, budget.Noise*math.Sqrt(float64(len(census.Scorers()))))
	if census.Rows(data.Validation) > 0 {
		result.Validation = noisy.Validation
	}
	if census.Rows(data.Test) > 0 {
		result.Test = noisy.Test
	}
	result.Unscored = s.unscored(result.sites)
	return result, nil
}

// spentInAll is what each site has spent once it has been asked to score. No row is both trained on and scored, so the larger counts.
func (s *Job) spentInAll(r *fed.Round) map[string]*run.Privacy {
	spent := s.plan.Spent(r)
	if spent == nil {
		return nil
	}
	budget, _ := plan.ScoringBudget(s.job) // the plan has fitted it
	scoring := privacy.NewAccountant(budget.Noise, budget.Rate).Epsilon(budget.Steps, s.job.Privacy.Differential.Delta)
	for _, site := range append(s.plan.Census.Scorers(), s.plan.Census.Externals()...) {
		spent[site].Epsilon = max(spent[site].Epsilon, scoring)
	}
	return spent
}

func mostSpent(sites map[string]*run.Privacy) (most *run.Privacy) {
	for _, spent := range sites {
		if most == nil || spent.Epsilon > most.Epsilon {
			most = &run.Privacy{Epsilon: spent.Epsilon, Delta: spent.Delta}
		}
	}
	return most
}
