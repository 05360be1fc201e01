package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/seed"
	"github.com/consort-fl/consort/internal/tensor"
	"github.com/consort-fl/consort/internal/trainer"
)

// agreeWithTrainers is Agree for a model that the sites' own scripts train. All that they must agree on is its tensors.
func (a *Agreed) agreeWithTrainers(ctx context.Context, r *fed.Round, roster []string, from *model.Design) error {
	j := a.Job
	if err := a.count(ctx, r, roster, nil); err != nil {
		return err
	}
	a.Census.Reported, a.Pooled, a.Design = true, &Pooled{}, from
	if j.Stop.Rounds > 0 && a.Census.Rows(data.Train) == 0 {
		return NothingToLearn(j, "", "no site has data to train on; give one a train path")
	}
	if err := a.checkMasking(); err != nil {
		return err
	}
	a.checkOverrides()
	if j.Simulate.Train == nil && j.Given("data.holdout") {
		a.Warn("data.holdout is only for the rows that the simulator deals out; a real site's trainer is scored on the validation and test paths of its site.yaml")
	}
	if from != nil {
		return nil
	}
	return firstOp.Ask(ctx, r, a.Census.TrainingSites()[:1], &struct{}{}, func(_ string, out *first) (err error) {
		a.Design, err = model.NewTrainerDesign(out.Tensors)
		a.First = slices.Clone(out.Weights)
		return err
	})
}

// holdingsOp is countOp without a look at the data.
var holdingsOp = &fed.Op[draft, count]{
	Name: "trainer.holdings", NeedsAll: true, Open: true,
	Sends: "whether the site has data for training, validation and testing",
	Run: func(_ context.Context, call *fed.Call, _ *draft) (*count, error) {
		held := call.Trainer().Sites[call.Site]
		out := &count{Rows: make([]int64, len(data.AllSplits)), Part: held.Part}
		for split, source := range held.Splits {
			if slices.Contains(call.Job.Members.External, call.Site) {
				split = data.Test
			}
			if at := slices.Index(data.AllSplits, split); source.Indices == nil {
				out.Rows[at] = uncounted
			} else {
				out.Rows[at] += int64(len(source.Indices))
			}
		}
		return out, nil
	},
	Check: func(_ *draft, out *count) error {
		return out.checkRowsAlone(uncounted)
	},
}

func (c *count) checkRowsAlone(least int64) error {
	if len(c.Rows) != len(data.AllSplits) || slices.Min(c.Rows) < least || slices.Max(c.Rows) > data.MaxRows || len(c.Classes)+len(c.TrainClasses) > 0 {
		return errors.New("its row counts are out of range")
	}
	return c.checkPart()
}

type first struct {
	Tensors []*tensor.Part `json:"tensors"`
	Weights []float32      `json:"weights"`
}

// firstOp has one site's script make the model that all start from.
var firstOp = &fed.Op[struct{}, first]{
	Name: "trainer.init", NeedsAll: true, AnySize: true, Open: true,
	Sends: "if it is the first site by name, the names and first values of the tensors that the trainer shares",
	Run: func(ctx context.Context, call *fed.Call, _ *struct{}) (*first, error) {
		task := &trainer.Task{Kind: trainer.Init, Site: call.Site, Split: data.Train, Seed: seed.Stream(call.Job.Seed, 0, "", "first weights").Int32()}
		reply, err := call.Trainer().Do(ctx, task)
		if err != nil {
			return nil, err
		}
		return &first{reply.Tensors, reply.Weights}, nil
	},
	Check: func(_ *struct{}, out *first) error {
		design, err := model.NewTrainerDesign(out.Tensors)
		if err != nil {
			return err
		}
		return (&model.Model{Design: design, Parameters: model.Parameters{Weights: out.Weights}}).Check()
	},
}
