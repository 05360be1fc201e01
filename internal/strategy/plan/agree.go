package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
)

// Agreed is a new plan, and what the user should be told about it.
type Agreed struct {
	*Plan
	First    []float32 // the weights to start from, if a trainer has made them
	Warnings []string
	Rounds   int // how many the job will take at most; a strategy may lower it
}

// Agree makes the plan, and publishes it to the sites. With the design of a model that
// the job starts from, it only checks and counts their rows.
// Otherwise classes lists any that the model must have though no site trains on them.
func Agree(ctx context.Context, r *fed.Round, j *job.Job, from *model.Design, classes []string) (*Agreed, error) {
	roster, err := r.Roster(ctx)
	if err != nil {
		return nil, err
	}
	a := &Agreed{Plan: &Plan{Job: j}, Rounds: j.Stop.Rounds}
	if j.IsMasked() && len(roster) < job.LeastMasked {
		return nil, j.Errorf("privacy.secure_aggregation", "the job has only %s, and %s", fault.List(roster), job.TooFewToMask)
	}
	if j.HasTrainer() {
		err = a.agreeWithTrainers(ctx, r, roster, from)
	} else {
		err = a.agreeSchema(ctx, r, roster, from, classes)
	}
	if err != nil {
		return nil, err
	}
	if err := keptCensus.Keep(r, a.Census); err != nil {
		return nil, err
	}
	return a, a.publish(r, len(roster))
}

func (a *Agreed) agreeSchema(ctx context.Context, r *fed.Round, roster []string, from *model.Design, classes []string) (err error) {
	j := a.Job
	members := slices.DeleteFunc(slices.Clone(roster), func(site string) bool { return slices.Contains(j.Members.External, site) })
	var schema *data.Schema
	describe := map[bool]*fed.Op[struct{}, description]{false: describeOp, true: publicColumnsOp}[j.IsPrivate()]
	if from != nil {
		schema = from.Schema
	} else if schema, err = agreeColumns(ctx, r, j, describe, members, classes); err != nil {
		return err
	}
	if err := checkKind(j, schema); err != nil {
		return err
	}
	if err := checkSettings(j, schema); err != nil {
		return err
	}
	if j.IsPrivate() {
		if err := schema.CheckPublic(j, from != nil); err != nil {
			return err
		}
	}
	if err := a.count(ctx, r, roster, schema); err != nil {
		return err
	}
	a.Pooled = a.Census.pooled(make([][]int64, rawColumns(j, schema)))
	if err := a.checkRows(schema); err != nil {
		return err
	}
	if err := a.checkMasking(); err != nil {
		return err
	}
	switch {
	case j.IsPrivate():
		if err = a.planSpending(); from == nil {
			schema.ScaleByBounds(j)
		}
	case from == nil:
		err = a.agreeEncoding(ctx, r, schema)
	default:
		_, err = a.measure(ctx, r, schema)
	}
	if err == nil {
		a.Design, err = model.NewDesign(j, schema)
	}
	return err
}

// rawColumns counts them where a strategy reads them, since sparse rows may have billions.
func rawColumns(j *job.Job, schema *data.Schema) int {
	if j.Descends() {
		return len(schema.Features)
	}
	return len(schema.RawColumns())
}

func agreeColumns(ctx context.Context, r *fed.Round, j *job.Job, op *fed.Op[struct{}, description], members, classes []string) (*data.Schema, error) {
	agreement := data.NewAgreement(j)
	agreement.Expect(classes)
	err := op.Ask(ctx, r, members, &struct{}{}, func(site string, out *description) error {
		for i := range out.Files {
			if err := agreement.Add(site, &out.Files[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return agreement.Schema()
}

// count fills in the census.
func (a *Agreed) count(ctx context.Context, r *fed.Round, sites []string, schema *data.Schema) error {
	a.Census = &Census{}
	readers := map[job.Part][]string{}
	err := countOpOf(a.Job).Ask(ctx, r, sites, &draft{schema}, func(site string, out *count) error {
		a.Census.add(a.Job, site, out)
		if out.Part.Of > 1 {
			readers[out.Part] = append(readers[out.Part], site)
		}
		for _, note := range out.Notes {
			a.Warn("%s", fault.Printable(note))
		}
		return nil
	})
	a.checkParts(readers)
	return err
}

// Warn adds a warning, once.
func (a *Agreed) Warn(format string, args ...any) {
	const most = 50
	if text := fmt.Sprintf(format, args...); len(a.Warnings) < most && !slices.Contains(a.Warnings, text) {
		a.Warnings = append(a.Warnings, text)
	}
}

// agreeEncoding fills in the schema's categories and scalings, from training rows alone.
func (a *Agreed) agreeEncoding(ctx context.Context, r *fed.Round, schema *data.Schema) error {
	trainers := a.Census.TrainingSites()
	if slices.ContainsFunc(schema.Features, func(f data.Feature) bool { return f.Categorical && f.Categories == nil }) {
		err := categoriesOp.Ask(ctx, r, trainers, &draft{schema}, func(_ string, out *categories) error {
			return schema.AddCategories(out.Common)
		})
		if err != nil {
			return err
		}
	}
	if schema.Features == nil && schema.Task() != job.Regression {
		return nil
	}
	var moments *data.Moments
	for range 2 { // the means, then the spread about them
		var err error
		if moments, err = a.measure(ctx, r, schema); err != nil {
			return err
		}
		schema.Refine(moments)
	}
	return a.checkEncoding(schema, moments)
}

// measure sums the sites' moments, and keeps the rows per category.
func (p *Plan) measure(ctx context.Context, r *fed.Round, schema *data.Schema) (*data.Moments, error) {
	moments := data.NewMoments(schema)
	counted := func(site string, out *data.Moments) error { return p.Census.CheckRows(site, data.Train, out.Rows) }
	_, err := momentsOp.Expecting(counted).Sum(ctx, r, p.Census.TrainingSites(), &draft{schema}, moments)
	copy(p.SlotRows, moments.PerSlot(schema))
	return moments, err
}
