package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/privacy"
	"github.com/consort-fl/consort/internal/run"
)

// Each site of a private job keeps its own account. The coordinator works out the same from
// what is public, so that it can show the spending, and stop before a site has to refuse.

// ErrSpent ends a Step for which too few sites have any budget left.
var ErrSpent = errors.New("the privacy budget is spent")

// unfitted is a site's budget for training, before it is fitted to the job's epsilon.
func unfitted(j *job.Job, site string, rows int64, turns int) privacy.Budget {
	b := privacy.Budget{Noise: j.Privacy.Differential.NoiseMultiplier, Rate: 1, Steps: 1, Turns: max(1, turns)}
	if j.Descends() {
		b.Rate, b.Steps = network.Sampling(j.LocalAt(site), int(rows))
	}
	return b
}

func fit(j *job.Job, b privacy.Budget) (privacy.Budget, error) {
	return b.Fit(j.Privacy.Differential.Epsilon, j.Privacy.Differential.Delta)
}

// ScoringBudget is that of the held-out rows, which are scored once.
func ScoringBudget(j *job.Job) (privacy.Budget, error) {
	return fit(j, privacy.Budget{Rate: 1, Steps: 1, Turns: 1})
}

type spending struct {
	privacy.Budget
	accountant *privacy.Accountant
}

func (p *Plan) spendingOf(site string, rows int64) (*spending, error) {
	key := unfitted(p.Job, site, rows, p.Turns)
	if p.budgets[key] == nil {
		budget, err := fit(p.Job, key)
		if err != nil {
			return nil, err
		}
		if p.budgets == nil {
			p.budgets = map[privacy.Budget]*spending{}
		}
		p.budgets[key] = &spending{budget, privacy.NewAccountant(budget.Noise, budget.Rate)}
	}
	return p.budgets[key], nil
}

// Budget is that of a site that has, or has had, training rows. It was fitted when the site joined, so it cannot fail.
func (p *Plan) Budget(site string) privacy.Budget { return p.spendingAt(site).Budget }

func (p *Plan) spendingAt(site string) *spending {
	s, _ := p.spendingOf(site, p.Census.find(site).Splits[0])
	return s
}

// tasksPerRound is how many of some sites train in a round.
func tasksPerRound(s job.Strategy, sites int) int {
	if s = s.Within(sites); s.Type == job.FedAsync {
		return 1
	}
	return cmp.Or(s.Buffer, s.SitesPerRound, sites)
}

// planSpending shares the job's training tasks equally among its sites.
func (a *Agreed) planSpending() error {
	j, trainers := a.Job, a.Census.TrainingSites()
	if _, err := ScoringBudget(j); err != nil {
		return j.Errorf("privacy.differential", "%v", err)
	}
	if len(trainers) == 0 {
		return nil
	}
	rounds, perRound := min(j.Stop.Rounds, cmp.Or(j.Model.Trees, j.Stop.Rounds), 1<<31), tasksPerRound(j.Strategy, len(trainers))
	if j.Stop.Updates > 0 {
		rounds = min(rounds, (j.Stop.Updates-1)/perRound+1)
	}
	a.Turns = (rounds*perRound + j.Strategy.Within(len(trainers)).Concurrency + len(trainers) - 1) / len(trainers)
	fewest := a.Turns
	for _, site := range trainers {
		s, err := a.spendingOf(site, a.Census.TrainingRowsAt(site))
		if err != nil {
			return j.Errorf("privacy.differential", "at site %s, %v", site, err)
		}
		fewest = min(fewest, s.Turns)
	}
	if fewest < a.Turns {
		a.Warn("at this noise_multiplier a site's budget lasts for %d of its %d rounds, so the job may stop early", fewest, a.Turns)
	}
	return nil
}

// TurnsLeft is how many more training tasks a site can be sent. It is always 1 in a job that is not private.
func (p *Plan) TurnsLeft(r *fed.Round, site string) int {
	if !p.Job.IsPrivate() {
		return 1
	}
	sent, _ := r.Turns(site)
	return p.Budget(site).Turns - sent
}

// CanTrain reports whether enough sites have the budget for a round. An asynchronous job finds out as it goes.
func (p *Plan) CanTrain(r *fed.Round) bool {
	if !p.Job.IsPrivate() || p.Job.Strategy.IsAsynchronous() {
		return true
	}
	trainers, able := p.Census.TrainingSites(), 0
	for _, site := range trainers {
		if p.TurnsLeft(r, site) > 0 {
			able++
		}
	}
	return able >= tasksPerRound(p.Job.Strategy, len(trainers))
}

// Spent returns what each site has spent on training, or nil if the job is not private.
func (p *Plan) Spent(r *fed.Round) map[string]*run.Privacy {
	if !p.Job.IsPrivate() {
		return nil
	}
	spent, delta := map[string]*run.Privacy{}, p.Job.Privacy.Differential.Delta
	for _, site := range p.Census.Sites {
		if spent[site.Name] = (&run.Privacy{Delta: delta}); site.Splits[0] > 0 {
			s := p.spendingAt(site.Name)
			_, turns := r.Turns(site.Name)
			spent[site.Name].Epsilon, spent[site.Name].NoiseMultiplier = s.accountant.Epsilon(s.Steps*int64(min(turns, s.Turns)), delta), s.Noise
		}
	}
	return spent
}

// DescribePrivacy says in a line what protects the rows, or "".
func (p *Plan) DescribePrivacy() (line string) {
	if d := p.Job.Privacy.Differential; d != nil {
		var noises []float64
		for _, site := range p.Census.TrainingSites() {
			noises = append(noises, p.Budget(site).Noise)
		}
		if line = fmt.Sprintf("differential, with epsilon %g and delta %g for each row", d.Epsilon, d.Delta); noises != nil {
			ends := []string{fmt.Sprintf("%.3g", slices.Min(noises)), fmt.Sprintf("%.3g", slices.Max(noises))}
			line += ", by a noise multiplier of " + strings.Join(slices.Compact(ends), " to ")
		}
	}
	if p.Job.IsMasked() {
		line = strings.TrimSuffix("secure aggregation; "+line, "; ")
	}
	return line
}
