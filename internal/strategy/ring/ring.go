// Package ring passes a model from site to site in name order, and each trains it in turn. A round is one lap.
package ring

import (
	"context"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Passenger is a model of any kind that one site at a time can train. It is a pointer to its own state.
type Passenger interface {
	Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error
	// Visit has one site train the model.
	Visit(ctx context.Context, r *fed.Round, p *plan.Plan, site string) (plan.Progress, error)
	Regroup(ctx context.Context, r *fed.Round, p *plan.Plan) error
	Snapshot() plan.Snapshot
}

// Strategy is its passenger's laps.
type Strategy struct {
	Passenger `json:"passenger"`
}

// Step is one lap, or as much of it as the passenger needs. Its loss is the mean over the rows visited.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (lap plan.Progress, err error) {
	rows := 0.0
	for _, site := range p.Census.TrainingSites() {
		visit, err := s.Visit(ctx, r, p, site)
		if err != nil {
			return lap, err
		}
		held := float64(p.Census.TrainingRowsAt(site))
		rows += held
		lap.Loss += (visit.Loss - lap.Loss) * held / rows
		lap.Metrics.Add(visit.Metrics)
		if lap.Updates, lap.Done = lap.Updates+visit.Updates, visit.Done; lap.Done != "" {
			break
		}
	}
	return lap, nil
}
