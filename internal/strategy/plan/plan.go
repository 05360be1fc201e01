// Package plan has the sites agree, through the runtime, on all that training
// needs: columns, classes, categories and scalings. Strategies and their ops build on it.
package plan

import (
	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/privacy"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/tensor"
)

// Plan is a job, fitted to its sites' data.
type Plan struct {
	Job    *job.Job
	Design *model.Design
	Census *Census
	*Pooled

	groves  []*tree.Grove                // the first of those published
	budgets map[privacy.Budget]*spending // by what it is fitted from
}

// Progress is what one round of training reports.
type Progress struct {
	Loss      float64      // the mean training loss: the log loss, or the squared error in the label's units
	Metrics   metric.Means // of a trainer, which has no other loss
	Updates   int
	Done      string         // the reason, if the strategy has come to its own end
	Stretch   *Stretch       // if the round comes in parts; Loss is then that of those so far
	Staleness *run.Staleness // if updates can be stale
	Prune     *run.PrunedRound
}

// Stretch is a part of a round.
type Stretch struct {
	Loss     float64
	Steps    int64 // in the whole job
	Done, Of int64
}

// EndsRound reports whether nothing of the round is left.
func (p *Progress) EndsRound() bool { return p.Stretch == nil || p.Stretch.Done == p.Stretch.Of }

// agreed is what every later task reads.
type agreed struct {
	Schema  *data.Schema   `json:"schema"`
	Pooled  Pooled         `json:"pooled"`
	Tensors []*tensor.Part `json:"tensors,omitempty"` // of a trainer's model
}

func (a *agreed) design(j *job.Job) (*model.Design, error) {
	if j.HasTrainer() {
		return model.NewTrainerDesign(a.Tensors)
	}
	return model.NewDesign(j, a.Schema)
}

func (p *Plan) publish(r *fed.Round, sites int) error {
	return agreement.Publish(r, sites, &agreed{Schema: p.Design.Schema, Pooled: *p.Pooled, Tensors: p.Design.Tensors})
}

// Pooled counts the training rows of all sites together.
type Pooled struct {
	Rows      int64     `json:"rows"`
	ClassRows []int64   `json:"class_rows"`
	SlotRows  [][]int64 `json:"slot_rows"`       // per raw column, the rows in each slot of a category
	Turns     int       `json:"turns,omitempty"` // the training tasks that each site of a private job plans for
}

var (
	agreement  = fed.Shared[agreed]{Name: "plan"}
	keptCensus = fed.Kept[Census]{Name: "census"}
)

// OpsOf is the sites' half of Agree. A job that starts from a model has its columns and values, so it cannot ask for a site's.
func OpsOf(j *job.Job) []fed.Handler {
	switch isWarm := j.Model.From != ""; {
	case j.HasTrainer() && isWarm:
		return []fed.Handler{holdingsOp}
	case j.HasTrainer():
		return []fed.Handler{holdingsOp, firstOp}
	case j.IsPrivate() && isWarm:
		return []fed.Handler{rowsOp}
	case j.IsPrivate():
		return []fed.Handler{publicColumnsOp, rowsOp}
	case isWarm:
		return []fed.Handler{countOp, momentsOp}
	}
	return []fed.Handler{describeOp, countOp, categoriesOp, momentsOp}
}

func countOpOf(j *job.Job) *fed.Op[draft, count] {
	if j.HasTrainer() {
		return holdingsOp
	} else if j.IsPrivate() {
		return rowsOp
	}
	return countOp
}

// KeepCounts stores what the Step has learned of the sites' rows.
func (p *Plan) KeepCounts(r *fed.Round) error {
	if !p.Census.hasLearned {
		return nil
	}
	p.Census.hasLearned = false
	return keptCensus.Keep(r, p.Census)
}

// Resume returns the plan that an earlier Step agreed.
func Resume(v fed.Values, j *job.Job) (*Plan, error) {
	a, err := agreement.In(v)
	if err != nil {
		return nil, err
	}
	census, err := keptCensus.In(v)
	if err != nil {
		return nil, err
	}
	design, err := a.design(j)
	return &Plan{Job: j, Design: design, Census: census, Pooled: &a.Pooled}, err
}
