package site

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Protection is the least privacy that a job must give the site's rows.
type Protection struct {
	SecureAggregation bool               `json:"secure_aggregation,omitempty" flags:"protects"`
	MinCohort         int                `json:"min_cohort,omitempty" range:"[3,1000]" flags:"protects"`
	Peers             map[string]string  `json:"peers,omitempty" flags:"protects"` // their identity keys, in hex
	MaxEpsilon        float64            `json:"max_epsilon,omitempty" range:"(0,)" flags:"protects"`
	MaxDelta          float64            `json:"max_delta,omitempty" range:"(0,1)" flags:"protects"`
	Labels            []string           `json:"labels,omitempty" flags:"protects"`           // the only columns that a job may predict
	LifetimeEpsilon   map[string]float64 `json:"lifetime_epsilon,omitempty" flags:"protects"` // by data set
}

// usualDelta bounds a job's unless the policy says otherwise, since an epsilon promises nothing beside a large delta.
const usualDelta = 1e-5

// NeedsMasks reports whether jobs must have secure aggregation.
func (p *Protection) NeedsMasks() bool {
	return p.SecureAggregation || p.MinCohort > 0 || p.Peers != nil
}

func (p *Protection) needsNoise(set string) bool {
	_, hasBudget := p.LifetimeEpsilon[set]
	return p.MaxEpsilon > 0 || p.MaxDelta > 0 || hasBudget
}

func (c *Config) validateProtection(errorf func(key, format string, args ...any)) {
	p := &c.Policy.Protection
	for _, name := range slices.Sorted(maps.Keys(p.Peers)) {
		if key, err := hex.DecodeString(p.Peers[name]); err != nil || len(key) != ed25519.PublicKeySize {
			errorf("policy.peers."+name, `must be that site's whole key, of 64 letters and digits; its operator finds it with "consort site check"`)
		}
	}
	if least := max(p.MinCohort, job.LeastMasked) - 1; p.Peers != nil && len(p.Peers) < least {
		errorf("policy.peers", "lists %d sites, and a sum needs at least %d beside this one; add more", len(p.Peers), least)
	}
	for _, name := range slices.Sorted(maps.Keys(p.LifetimeEpsilon)) {
		if key := "policy.lifetime_epsilon." + name; c.Data[name] == nil {
			errorf(key, "is no data set of this site; %s", fault.Suggest(name, c.dataNames()))
		} else if p.LifetimeEpsilon[name] < 0 {
			errorf(key, "must be at least 0")
		}
	}
}

// check refuses a job that asks for less protection, as far as its file shows that.
func (p *Protection) check(site string, j *job.Job) error {
	lacks := func(protection, setting string) error {
		if j.Stats != nil {
			return refuse("its policy asks for %s, which statistics do not have", protection)
		}
		return refuse("its policy asks for %s; add %s to the job", protection, setting)
	}
	d, cohort := j.Privacy.Differential, cmp.Or(j.Strategy.SitesPerRound, len(j.Members.Sites))
	switch needsNoise := p.needsNoise(j.Data.Name); {
	case p.NeedsMasks() && !j.IsMasked():
		return lacks("secure aggregation", "privacy.secure_aggregation: true")
	case p.Peers != nil && j.Members.Sites == nil: // or one that joins later could end it
		return refuse("its policy.peers allows only certain sites; list the job's in members.sites")
	case p.Labels != nil && j.HasTrainer():
		return refuse("its policy.labels allows only certain labels, and it cannot see which a python model predicts")
	case cohort > 0 && cohort < p.MinCohort:
		return refuse("its policy.min_cohort is %d, and the job sums only %d sites at a time", p.MinCohort, cohort)
	case needsNoise && d == nil:
		return lacks("differential privacy", fmt.Sprintf("privacy.differential: {epsilon: %g}", cmp.Or(p.MaxEpsilon, 1)))
	case p.MaxEpsilon > 0 && d.Epsilon > p.MaxEpsilon:
		return refuse("its policy.max_epsilon is %g, and the job's epsilon is %g; lower that", p.MaxEpsilon, d.Epsilon)
	case needsNoise && d.Delta > cmp.Or(p.MaxDelta, usualDelta):
		return refuse("its policy.max_delta is %g, and the job's delta is %g; lower that", cmp.Or(p.MaxDelta, usualDelta), d.Delta)
	}
	strangers := slices.DeleteFunc(j.Members.Listed(), func(peer string) bool { return peer == site || p.Peers == nil || p.Peers[peer] != "" })
	if len(strangers) > 0 {
		return refuse("its policy.peers does not list %s, so it will not be summed with them", fault.List(strangers))
	}
	return nil
}

// checkLabel holds a job to the policy's labels. The label's values and the number of rows that have one leave without noise.
func (p *Protection) checkLabel(t *data.Table, j *job.Job) error {
	switch {
	case p.Labels != nil && !slices.ContainsFunc(p.Labels, t.Label.IsNamed):
		return refuse("its policy.labels does not list the job's label; its operator may add it in site.yaml")
	case j.IsPrivate() && slices.ContainsFunc(slices.Collect(maps.Keys(j.Data.Missing)), t.Label.IsNamed):
		return refuse("data.missing names the label, and under privacy.differential the rows that this left out would be counted exactly; " +
			"remove it there, and have the sites blank such labels with values in site.yaml")
	}
	return nil
}

// admit is for a mask.Guard.
func (p *Protection) admit(site string, identity []byte) error {
	switch pinned, _ := hex.DecodeString(p.Peers[site]); {
	case p.Peers == nil:
	case len(pinned) == 0:
		return errors.New("its policy.peers does not list that site; its operator may add it in site.yaml")
	case !bytes.Equal(pinned, identity):
		return errors.New("its policy.peers has another key for that site; the two operators must compare keys")
	}
	return nil
}

// Guarantee is what protects the site's rows in a job.
type Guarantee struct {
	Masked    bool    `json:"secure_aggregation,omitempty"`
	MinCohort int     `json:"min_cohort,omitempty"`
	Pinned    bool    `json:"peers_pinned,omitempty"`
	Epsilon   float64 `json:"epsilon,omitempty"`
	Delta     float64 `json:"delta,omitempty"`

	Spent    float64  `json:"epsilon_spent,omitempty"` // on the data set, by other jobs
	Lifetime *float64 `json:"lifetime_epsilon,omitempty"`
}

func (f Folder) guarantee(o *offer, p *Protection) (g Guarantee) {
	if o.job.IsMasked() {
		g.Masked, g.MinCohort, g.Pinned = true, max(p.MinCohort, job.LeastMasked), p.Peers != nil
	}
	if d := o.job.Privacy.Differential; d != nil {
		charges, _ := f.Charges() // if they cannot be read, that is the review's problem
		g.Epsilon, g.Delta = d.Epsilon, d.Delta
		g.Spent, _ = slices.DeleteFunc(charges, o.made).Spent(o.job.Data.Name)
		if budget, has := p.LifetimeEpsilon[o.job.Data.Name]; has {
			g.Lifetime = &budget
		}
	}
	return g
}
