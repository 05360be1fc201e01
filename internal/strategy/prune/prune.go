// Package prune is federated averaging of lottery tickets (Frankle and Carbin 2019): each site prunes the model
// that it has trained, and sends only what is left. The level is fixed, or a policy chooses it each round.
package prune

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/average"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Strategy is its own checkpoint.
type Strategy struct {
	average.Global
	Total run.PrunedRun `json:"total"`

	// The rest is only for a policy.
	Sites    int      `json:"sites,omitempty"` // in a state
	Profiles Profiles `json:"profiles,omitempty"`
	Lead     float64  `json:"lead,omitempty"`
	Change   float64  `json:"change,omitempty"`

	policy *Policy
}

// Obey gives it a policy, or nil for the job's level.
func (s *Strategy) Obey(policy *Policy) { s.policy = policy }

func (s *Strategy) readsProfiles() bool { return s.policy != nil && !s.policy.Blind }

// Start also has each site try every level from the first weights, if the policy needs that.
func (s *Strategy) Start(ctx context.Context, r *fed.Round, a *plan.Agreed, from *model.Parameters) error {
	j, levels := a.Job, a.Job.Prune.Levels
	if err := s.Global.Start(ctx, r, a, from); err != nil {
		return err
	}
	if err := s.check(a); err != nil {
		return err
	}
	if s.Total.Levels = make([]int, levels+1); !s.readsProfiles() {
		return nil
	}
	// Sites without rows count too, since a partition may leave some empty under one seed and none under another.
	s.Sites = j.Strategy.Among(a.Census.Inside()).SitesPerRound
	if wanted := s.policy.Sites; wanted > 0 && wanted != s.Sites && j.Coalition == nil {
		return j.Errorf("prune.agent", "was trained for %d sites per round, but this job has %d; set strategy.sites_per_round, or train another", wanted, s.Sites)
	}
	s.Sites, s.Profiles = cmp.Or(s.policy.Sites, s.Sites), Profiles{}
	if s.policy.Probe != nil {
		for site, changes := range s.policy.Probe {
			s.Profiles[site] = slices.Clone(changes)
		}
		return nil
	}
	in := &request{Weights: s.Weights, Level: levels, Profile: true}
	return probeOp.Passing(levels+1).Ask(ctx, r, a.Census.TrainingSites(), in, func(site string, out *profile) error {
		s.Total.Passes += int64(levels + 1)
		s.refresh(j, site, out)
		return nil
	})
}

// check refuses levels that remove all weights or none, and warns of settings that will not do what they seem to.
func (s *Strategy) check(a *plan.Agreed) error {
	j, prunable := a.Job, tensor.Marked(a.Design.Network().Prunable())
	highest := *cmp.Or(j.Prune.Level, &j.Prune.Levels)
	switch left := j.Prune.Remaining(prunable, highest); {
	case left == 0:
		return j.Errorf("prune", "would leave none of the network's %d weights; lower its fraction or level", prunable)
	case left == prunable && highest > 0:
		return j.Errorf("prune.fraction", "is too small to remove any of the network's %d weights; raise it", prunable)
	}
	if s.policy == nil && j.Prune.TrafficWeight != 1 {
		a.Warn("prune.traffic_weight has no effect at a fixed level; it counts only in an agent's reward")
	}
	if s.policy != nil && s.policy.Caveats != nil {
		for _, caveat := range s.policy.Caveats(j) {
			a.Warn("%s", caveat)
		}
	}
	return nil
}

func (s *Strategy) refresh(j *job.Job, site string, out *profile) {
	if s.Profiles[site] == nil {
		s.Profiles[site] = make([]float64, j.Prune.Levels)
	}
	copy(s.Profiles[site], out.Changes)
}

// Step chooses a level, and moves the weights to the mean of the sites' pruned ones, in which a pruned weight counts as 0.
func (s *Strategy) Step(ctx context.Context, r *fed.Round, p *plan.Plan) (plan.Progress, error) {
	j, n, sites := p.Job, p.Design.Network(), average.Sample(r, p)
	in := &request{Weights: s.Weights, Profile: s.readsProfiles()}
	if s.policy == nil {
		in.Level = *j.Prune.Level
	} else {
		in.Level = s.policy.Choose(r.Number, s.state(j, sites, r.Number-1))
	}
	op := trainOp.Passing(in.Level + 1).Expecting(func(site string, out *update) error {
		return cmp.Or(p.Census.CheckRows(site, data.Train, out.Rows), checkMask(n, j.Prune.Pruning, in.Level, &out.Weights))
	})
	var progress plan.Progress
	var rows, weights int64
	delta, sentBefore := s.Zeros(), r.Usage().BytesUp
	err := op.Ask(ctx, r, sites, in, func(site string, out *update) error {
		weight := average.WeightOf(j, out.Rows)
		out.Weights.AddTo(delta, float32(weight))
		progress.Updates, progress.Loss, rows, weights = progress.Updates+1, progress.Loss+out.Loss*float64(out.Rows), rows+out.Rows, weights+weight
		if in.Profile {
			s.refresh(j, site, &out.profile)
		}
		return nil
	})
	if err != nil {
		return progress, err
	}
	prunable := tensor.Marked(n.Prunable())
	progress.Loss, progress.Prune = progress.Loss/float64(rows), &run.PrunedRound{
		Level: in.Level, Sparsity: 1 - float64(j.Prune.Remaining(prunable, in.Level))/float64(prunable),
		BytesUp: r.Usage().BytesUp - sentBefore, Passes: int64(progress.Updates * (in.Level + 1)),
	}
	s.Total.Add(progress.Prune, traffic(j, n, in.Level))
	kernel.Mix(delta, s.Weights, 1/float32(weights), -1)
	return progress, s.Follow(r, p, delta)
}

// traffic is the size of an update at a level, as a share of one at level 0.
func traffic(j *job.Job, n *network.Network, level int) float64 {
	if level == 0 {
		return 1
	}
	prunable, bits := tensor.Marked(n.Prunable()), cmp.Or(j.Strategy.CompressBits(), 32)
	return 1/float64(bits) + 1 - float64(prunable-j.Prune.Remaining(prunable, level))/float64(n.Layout.Size)
}

// IsRewarded reports whether it must Observe every model, the first too.
func (s *Strategy) IsRewarded() bool { return s.policy != nil }

// Observe takes the model's validation scores, and fills in the reward of the round that made it, if one has.
func (s *Strategy) Observe(r *fed.Round, p *plan.Plan, validation *metric.Report, round *run.PrunedRound) error {
	j, now := p.Job, lead(p.Job, validation)
	if math.IsNaN(now) && round != nil { // the sites that have the rows for it have not answered
		now = s.Lead
	} else if aim, _ := j.Aim(); math.IsNaN(now) {
		return j.Errorf("stop.target."+aim.Name, "is undefined on the validation rows, so a pruning agent has no reward; hold out more, or aim at another metric")
	}
	if s.Change, s.Lead = now-s.Lead, now; round == nil {
		s.Change = 0
		return nil
	}
	reward := now - j.Prune.TrafficWeight*traffic(j, p.Design.Network(), round.Level)
	round.Reward, s.Total.Reward = &reward, new(*cmp.Or(s.Total.Reward, new(0.0))+reward)
	if s.policy.Observe != nil {
		s.policy.Observe(r.Number, reward, s.state(j, average.Sample(r, p), r.Number))
	}
	return nil
}

// Describe adds its part to a summary.
func (s *Strategy) Describe(_ *job.Job, result *run.Result) {
	summary := result.Summary
	summary.Prune = new(s.Total)
	for site, changes := range s.Profiles {
		summary.Sites[site].Profile = changes
	}
}
