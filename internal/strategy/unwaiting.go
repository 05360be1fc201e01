package strategy

import (
	"context"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// unwaiting is a learner that waits for no site in particular. Scoring must then not wait for one either.
type unwaiting interface {
	learner
	IsFailing(site string) bool
	Abandon(r *fed.Round, p *plan.Plan)
	Imbalance(p *plan.Plan) (warning string)
	describer
}

// scoring is a model that is out to be scored while training goes on.
type scoring struct {
	Round      int           `json:"round"`
	Parameters plan.Snapshot `json:"parameters"` // only if a stop rule may want them
	Total      splitStats    `json:"total"`
	Asked      int           `json:"asked"`
	Answered   int           `json:"answered"`
}

// scorers lists the sites that are asked to score during training. A real one that is failing could hold the scores back until the deadline.
func (s *Job) scorers(r *fed.Round) []string {
	if s.job.IsPrivate() {
		return nil
	}
	sites := s.plan.Census.Scorers()
	if l, ok := s.state.Learner.(unwaiting); ok && !r.IsSimulated() {
		return slices.DeleteFunc(sites, l.IsFailing)
	}
	return sites
}

// scoreMeanwhile takes in the scores that have come, and sends the model out if that is due and no other is out.
// It returns those of an earlier model that are now complete, or else of this one if they already are, as in the simulator.
func (s *Job) scoreMeanwhile(ctx context.Context, r *fed.Round, isDue bool) (*scores, error) {
	if s.state.Scoring != nil {
		if scores, err := s.gatherScores(ctx, r); err != nil || s.state.Scoring != nil || scores != nil {
			return scores, err
		}
	}
	if !isDue {
		return nil, nil
	}
	parameters, sites, op := s.state.Learner.Snapshot(), s.scorers(r), scoreOp(s.job, nil)
	total, err := s.scoreCentrally(ctx, r, parameters)
	if err != nil {
		return nil, err
	}
	s.state.Scoring = &scoring{Round: r.Number, Total: *total, Asked: len(sites)}
	if len(sites) > 0 {
		input, err := op.Prepare(&parameters)
		for i := 0; err == nil && i < len(sites); i++ {
			err = op.SendInput(ctx, r, sites[i], input)
		}
		if err != nil {
			return nil, err
		}
	}
	scores, err := s.gatherScores(ctx, r)
	if out := s.state.Scoring; out != nil && (s.job.Stop.Patience > 0 || len(s.job.Stop.Target) > 0) {
		out.Parameters = parameters.Clone()
	}
	return scores, err
}

func (s *Job) gatherScores(ctx context.Context, r *fed.Round) (*scores, error) {
	out := s.state.Scoring
	op := scoreOp(s.job, nil).Expecting(func(site string, part *splitStats) error {
		if err := fed.CheckSummand(&out.Total, part); err != nil {
			return err
		}
		return s.checkScoredRows(site, part)
	})
	for {
		reply, err := op.Poll(ctx, r)
		if err != nil {
			return nil, err
		} else if reply == nil {
			break
		}
		if reply.Failure == nil {
			fed.Add(&out.Total, reply.Out)
			out.Answered++
		}
	}
	if len(op.Busy(r)) > 0 {
		return nil, nil
	}
	if s.state.Scoring = nil; out.Asked > 0 && out.Answered < s.job.Members.Needed(out.Asked) {
		return nil, nil
	}
	scores := s.summarise(&out.Total, out.Round)
	if out.Round != r.Number {
		scores.earlier = &out.Parameters
	}
	return scores, nil
}

// abandon frees the sites for the last scoring.
func (s *Job) abandon(r *fed.Round) {
	if l, ok := s.state.Learner.(unwaiting); ok {
		l.Abandon(r, s.plan)
		scoreOp(s.job, nil).Cancel(r)
		s.state.Scoring = nil
	}
}
