// Package average is federated averaging (McMahan et al. 2017), with the proximal term of FedProx
// (Li et al. 2020) and the server optimizers of Reddi et al. 2021; and SCAFFOLD.
package average

import (
	"context"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/seed"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Strategy is its own checkpoint.
type Strategy struct{ Global }

// Start also warns of a trim that does nothing.
func (s *Strategy) Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	if settings, sites := &a.Job.Strategy, len(Sample(r, a.Plan)); settings.Aggregate == job.TrimmedMean && trimmed(settings, sites) == 0 {
		a.Warn("a strategy.trim of %g cuts none of %d updates, which leaves their plain mean; raise it", settings.Trim, sites)
	}
	return s.Global.Start(ctx, r, a, from)
}

// Step has some sites train from the current weights, and moves those by the aggregate of their deltas.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (plan.Progress, error) {
	aggregate, total := mean, &Update{Delta: tensor.Quantized{Values: s.Zeros()}}
	if p.Job.Strategy.Aggregate != job.Mean {
		aggregate = robustMean
	}
	updates, err := aggregate(ctx, r, p, Sample(r, p), &Request{Weights: s.Weights}, total)
	if err != nil {
		return plan.Progress{}, err
	}
	return total.Progress(updates), s.Follow(r, p, total.Delta.Values)
}

// Sample draws a round's sites.
func Sample(r *fed.Round, p *plan.Plan) []string {
	sites := p.Census.TrainingSites()
	if wanted := p.Job.Strategy.SitesPerRound; wanted > 0 && wanted < len(sites) {
		seed.Shuffle(r.Random("sites"), sites)
		if p.Job.IsPrivate() { // equal turns need the least noise
			slices.SortStableFunc(sites, func(a, b string) int { return p.TurnsLeft(r, b) - p.TurnsLeft(r, a) })
		}
		return sites[:wanted]
	}
	return sites
}

// mean leaves the weighted mean of the sites' deltas in total, and returns their number.
func mean(ctx context.Context, r *fed.Round, p *plan.Plan, sites []string, in *Request, total *Update) (int, error) {
	updates, err := TrainAmong(p).Sum(ctx, r, sites, in, total)
	if err == nil {
		total.divide()
	}
	return updates, err
}

// divide turns a total's delta into the weighted mean.
func (u *Update) divide() { kernel.Mix(u.Delta.Values, u.Delta.Values, 0, 1/float32(u.Weight)) }
