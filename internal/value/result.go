package value

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
)

// Format is the version of a Result and of a Worth.
const Format = 1

// farWorse is how many times the whole gain a coalition must lose in order to drown that gain.
const farWorse = 10

// DefaultMetric is what a model is judged by, unless another is named.
func DefaultMetric(isRegression bool) string {
	if isRegression {
		return "rmse"
	}
	return "log_loss"
}

// IsDefaultMetric reports whether a metric is the default of the tasks that it applies to.
func IsDefaultMetric(name string) bool {
	return name == DefaultMetric(false) || name == DefaultMetric(true)
}

// Worth is the outcome of one training. Higher is better, so a loss counts negative.
type Worth struct {
	Sites       []string `json:"sites"`
	Metric      string   `json:"metric,omitempty"`
	Value       float64  `json:"value"`
	Constant    float64  `json:"constant"` // of predicting, for every row, the mean of the sites' training labels
	ModelSHA256 string   `json:"model_sha256,omitempty"`
	Idle        bool     `json:"idle,omitempty"` // its rows hold nothing to learn, so it is worth as much as no site
}

// Result is a finished valuation.
type Result struct {
	Format       int              `json:"format"`
	Job          string           `json:"job"`
	Metric       string           `json:"metric"`
	Trainings    int              `json:"trainings"`
	Permutations int              `json:"permutations,omitempty"`
	All          float64          `json:"all"`
	None         float64          `json:"none"`
	Budget       float64          `json:"budget,omitempty"`
	Sites        map[string]*Site `json:"sites"`
	Coalitions   []Coalition      `json:"coalitions,omitempty"` // of an exact one
	Warnings     []string         `json:"warnings,omitempty"`
}

// Site is one site's part of a Result.
type Site struct {
	Value         float64  `json:"value"`
	StandardError *float64 `json:"standard_error,omitempty"`
	Reward        *float64 `json:"reward,omitempty"`
}

// Coalition is what some sites' model is worth.
type Coalition struct {
	Sites []string `json:"sites"`
	Value float64  `json:"value"`
}

// Solve returns the sites' values, given the outcome of each training in order.
func (g *Game) Solve(job string, worths []Worth) *Result {
	all := worths[0]
	r := &Result{
		Format: Format, Job: job, Metric: all.Metric, Trainings: len(worths), Permutations: len(g.orders),
		All: all.Value, None: all.Constant, Sites: map[string]*Site{},
	}
	worth := func(c coalition) float64 {
		if training, trained := g.index[c]; trained && !worths[training].Idle {
			return worths[training].Value
		}
		return r.None
	}
	gains, noise := g.sampled(worth), roundingNoise(worths)
	for site, name := range g.Sites {
		if g.orders == nil {
			r.Sites[name] = &Site{Value: g.exact(site, worth)}
		} else {
			mean, standardError := meanAndError(gains[site])
			r.Sites[name] = &Site{Value: mean, StandardError: &standardError}
		}
		if math.Abs(r.Sites[name].Value) < noise { // or a site that adds nothing could get a whole reward
			r.Sites[name].Value = 0
		}
	}
	var idle []string
	for training, c := range g.coalitions {
		if g.orders == nil {
			r.Coalitions = append(r.Coalitions, Coalition{g.Coalition(training), worth(c)})
		}
		if worths[training].Idle {
			idle = append(idle, fmt.Sprint(g.Coalition(training)))
		}
	}
	if idle != nil {
		r.Warnings = append(r.Warnings, "these sets of sites have nothing to learn from, such as rows of one class only, and count as no site: "+fault.List(idle))
	}
	if r.All <= r.None {
		r.Warnings = append(r.Warnings, "the model of all sites is no better than a constant guess, so these values say little")
	} else if worst := slices.MinFunc(g.coalitions, func(a, b coalition) int { return cmp.Compare(worth(a), worth(b)) }); r.None-worth(worst) > farWorse*(r.All-r.None) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the model of %s alone is far worse than a constant guess, as when it overfits, so the values mostly measure "+
			"who mends such models; regularise the model, or compare another --metric, before paying by them", fault.List(g.Coalition(g.index[worst]))))
	}
	return r
}

// roundingNoise is the most that rounding can leave of gains that cancel out.
func roundingNoise(worths []Worth) float64 {
	largest := math.Abs(worths[0].Constant)
	for _, worth := range worths {
		largest = max(largest, math.Abs(worth.Value))
	}
	return 1e-13 * largest
}

// Ranked names the sites, the most valuable first.
func (r *Result) Ranked() []string {
	return slices.SortedFunc(maps.Keys(r.Sites), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.Sites[b].Value, r.Sites[a].Value), cmp.Compare(a, b))
	})
}

// Shares returns each site's part of the sum of the positive values. A site with no such value is absent.
func (r *Result) Shares() map[string]float64 {
	shares, total := map[string]float64{}, 0.0
	for _, name := range slices.Sorted(maps.Keys(r.Sites)) {
		total += max(0, r.Sites[name].Value)
	}
	for name, site := range r.Sites {
		if site.Value > 0 {
			shares[name] = site.Value / total
		}
	}
	return shares
}

// Split gives each site its share of a budget. It reports whether any has one.
func (r *Result) Split(budget float64) bool {
	shares := r.Shares()
	if len(shares) == 0 {
		r.Warnings = append(r.Warnings, "no site has a positive value, so the reward is not split")
		return false
	}
	r.Budget = budget
	for name, site := range r.Sites {
		site.Reward = new(budget * shares[name])
	}
	return true
}
