// Package async holds the strategies whose tasks outlive their rounds, so that no slow site sets the pace.
package async

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/average"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// Base is the state that they have in common. An old model is kept only as the input of the tasks that started from it.
type Base struct {
	average.Global
	Tally tally `json:"tally"`
}

// Abandon ends the tasks that are out, once the job has no more use for them.
func (b *Base) Abandon(r *fed.Round, p *plan.Plan) { average.TrainAmong(p).Cancel(r) }

// Regroup ends the tasks of sites that have left, which must neither hold a place nor change the model any more.
func (b *Base) Regroup(_ context.Context, r *fed.Round, p *plan.Plan) error {
	average.TrainAmong(p).Cancel(r, p.Census.TrainingSites()...)
	return nil
}

// round is one Step's sending and receiving.
type round struct {
	job.Strategy
	Updates    int
	ownEnded   int // of the awaited tasks that were sent in this round
	parameters int
	sites      []string

	base   *Base
	r      *fed.Round
	plan   *plan.Plan
	op     *fed.Op[average.Request, average.Update]
	random *rand.Rand

	inputs    []*fed.Input[average.Request] // of the current weights, by how often a site has had them
	sent      map[string]int
	seen      average.Seen
	staleness run.Staleness
}

func (b *Base) begin(r *fed.Round, p *plan.Plan) *round {
	sites := p.Census.TrainingSites()
	b.Tally.admit(sites)
	return &round{
		Strategy: p.Job.Strategy.Among(p.Census.Inside()), parameters: p.Design.Layout().Parameters, sites: sites,
		base: b, r: r, plan: p, op: average.TrainAmong(p), random: r.Random("sites"), sent: map[string]int{},
	}
}

func (r *round) tasksOut() int { return len(r.op.Busy(r.r)) }

// send gives the current weights to up to some idle sites, drawn at random.
// It returns how many of those tasks are worth waiting for: a site that has failed its last is only tried.
func (r *round) send(ctx context.Context, most int) (awaited int, err error) {
	busy := r.op.Busy(r.r)
	idle := r.base.Tally.available(slices.DeleteFunc(slices.Clone(r.sites), func(site string) bool { return busy[site] || r.plan.TurnsLeft(r.r, site) < 1 }), len(busy) == 0)
	if len(idle)+len(busy) == 0 {
		return 0, plan.ErrSpent
	}
	for sent := 0; sent < most && len(idle) > 0; sent++ {
		at := r.random.IntN(len(idle))
		site := idle[at]
		idle[at], idle = idle[len(idle)-1], idle[:len(idle)-1]
		if r.sent[site] == len(r.inputs) {
			input, err := r.op.Prepare(&average.Request{Weights: r.base.Weights, Repeat: r.sent[site]})
			if err != nil {
				return awaited, err
			}
			r.inputs = append(r.inputs, input)
		}
		if err := r.op.SendInput(ctx, r.r, site, r.inputs[r.sent[site]]); err != nil {
			return awaited, err
		}
		if r.sent[site]++; !r.base.IsFailing(site) {
			awaited++
		}
	}
	return awaited, nil
}

// receive waits for the next task to end, and calls apply unless it has failed or is too stale.
func (r *round) receive(ctx context.Context, apply func(update)) error {
	reply, err := r.op.Recv(ctx, r.r)
	if err != nil {
		return err
	}
	defer reply.Release()
	staleness, tally := r.r.Number-reply.Round, &r.base.Tally
	if staleness == 0 && !r.base.IsFailing(reply.Site) {
		r.ownEnded++
	}
	switch {
	case reply.Failure != nil:
		if tally.noteFailure(reply.Site, reply.Failure, len(r.sites)) {
			r.r.Tell(fed.Warning(fmt.Sprintf("round %d went on without site %s: %s", r.r.Number, reply.Site, reply.Failure.Reason)))
		}
		return tally.checkQuorum(r.r, r.plan.Job, r.sites)
	case r.MaxStaleness != nil && staleness > *r.MaxStaleness:
		tally.noteDrop(reply.Site)
		reply.Discard()
	default:
		apply(update{reply.Out, reply.In.Weights, r.Staleness.Weight(staleness)})
		tally.noteUpdate(reply.Site, staleness)
		r.Updates++
		fed.Add(&r.seen, &reply.Out.Seen)
		r.staleness.Mean += (float64(staleness) - r.staleness.Mean) / float64(r.Updates)
		r.staleness.Max = max(r.staleness.Max, staleness)
	}
	return nil
}

func (r *round) progress() plan.Progress {
	r.staleness.Dropped = r.base.Tally.AllDropped
	progress := r.seen.Progress(r.Updates)
	progress.Staleness = &r.staleness
	return progress
}

// update is a reply, with the weights that its task started from.
type update struct {
	*average.Update
	start     []float32
	freshness float64 // the weight of its staleness
}

// moveTowards takes the weights a share of the way to the site's own.
func (u update) moveTowards(weights []float32, share float64) {
	kernel.Mix(weights, u.start, float32(1-share), float32(share))
	u.Delta.AddTo(weights, float32(share))
}

// addTo adds a share of the delta to a total, which may be the current weights. Running statistics instead go that
// share of the way to the site's: several stale deltas would each carry them the same way, and a variance below 0.
func (u update) addTo(total, current []float32, parameters int, share float64) {
	for i := parameters; i < len(total); i++ {
		total[i] += float32(share) * (u.start[i] - current[i])
	}
	u.Delta.AddTo(total, float32(share))
}
