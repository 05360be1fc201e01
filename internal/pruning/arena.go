// Package pruning trains and judges the agents that choose a job's levels of pruning, on simulated runs of that job.
package pruning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/strategy/prune"
)

// Spec says which job is played.
type Spec struct {
	Path    string
	Load    job.Options
	Agent   string // its path, or ""
	Threads int
	// Watch is given each notice: a fed.Warning, or one of this package's.
	Watch func(notice any)
}

// arena is a job whose levels are left open.
type arena struct {
	*sim.Federation
	agent *prune.Agent // that of the spec, if any
}

// load reads the job with some further settings, and without its own choice of a level.
func (s *Spec) load(ctx context.Context, sets ...string) (*job.Job, error) {
	options := s.Load
	options.Set, options.Prunes = slices.Concat(options.Set, sets), true
	j, err := sim.LoadJob(ctx, s.Path, options)
	if err != nil {
		return nil, err
	}
	return j, j.CheckAim()
}

// readAgent returns the spec's agent, or nil.
func (s *Spec) readAgent() (agent *prune.Agent, err error) {
	if s.Agent != "" {
		agent, _, err = prune.LoadAgent(s.Agent)
	}
	return agent, err
}

func newArena(ctx context.Context, j *job.Job, agent *prune.Agent, tables *sim.Tables) (a *arena, err error) {
	j, a = new(*j), &arena{agent: agent}
	j.Prune = &job.Prune{Pruning: j.Prune.Pruning, TrafficWeight: j.Prune.TrafficWeight}
	if agent != nil {
		if err := j.InheritPruning(agent.Pruning); err != nil {
			return nil, err
		}
	}
	a.Federation, err = tables.Federation(ctx, j)
	return a, err
}

// playAll runs some episodes on all cores. The first of them to fail, in their order, gives the error.
func playAll(ctx context.Context, threads, count int, play func(i, threads int) (*run.Summary, error)) ([]*run.Summary, error) {
	summaries, errs := make([]*run.Summary, count), make([]error, count)
	parallel.For(threads, count, func(_, i int) {
		if ctx.Err() == nil {
			summaries[i], errs[i] = play(i, max(1, threads/count))
		}
	})
	if ctx.Err() != nil {
		return nil, errors.Join(sim.ErrInterrupted, ctx.Err())
	}
	return summaries, cmp.Or(errs...)
}

func fixed(level int) *prune.Policy {
	return &prune.Policy{Choose: func(int, []float32) int { return level }, Blind: true}
}

// Reach counts how some episodes have met their target.
type Reach struct {
	Episodes int `json:"episodes"`
	Reached  int `json:"reached"`
	AtOnce   int `json:"at_once"`
}

func (r *Reach) add(s *run.Summary) {
	if r.Episodes++; s.Stopped == run.ByTarget {
		if r.Reached++; s.Rounds == 1 {
			r.AtOnce++
		}
	}
}

// warning says what is wrong with the target, or is "".
func (r *Reach) warning(j *job.Job) string {
	aim, goal := j.Aim()
	switch {
	case r.Reached == 0:
		return fmt.Sprintf("none of %d episodes has reached the target of %s %g; set an easier one, or raise stop.rounds", r.Episodes, aim.Name, goal)
	case r.AtOnce == r.Episodes:
		return fmt.Sprintf("all %d episodes have reached the target of %s %g in their first round, which leaves an agent little to choose; set a harder one",
			r.Episodes, aim.Name, goal)
	}
	return ""
}

func meanLevel(s *run.Summary) (mean float64) {
	for level, rounds := range s.Prune.Levels {
		mean += float64(level*rounds) / float64(s.Rounds)
	}
	return mean
}
