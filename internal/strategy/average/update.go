package average

import (
	"context"
	"errors"
	"fmt"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/strategy/local"
	"github.com/consort-fl/consort/internal/strategy/plan"
	"github.com/consort-fl/consort/internal/tensor"
)

// Ops are the sites' half of every strategy that only has them train from some weights.
var Ops = []fed.Handler{trainOp}

// Request asks a site to train.
type Request struct {
	Weights []float32 `json:"weights"`
	Repeat  int       `json:"repeat,omitempty"` // how often the site has had these in this round; it then shuffles anew
}

// Update is one site's summand. Delta is multiplied by Weight.
type Update struct {
	Delta  tensor.Quantized `json:"delta"`
	Weight int64            `json:"weight"` // 1, unless the job weights sites by their rows
	Seen
}

// Seen is the rows that training has met. Loss is multiplied by Rows.
type Seen struct {
	Loss    float64      `json:"loss"`
	Rows    int64        `json:"rows" mask:"public"`
	Metrics metric.Means `json:"metrics,omitempty"`
}

// Progress is that of a round of some updates.
func (s *Seen) Progress(updates int) plan.Progress {
	return plan.Progress{Loss: s.Loss / float64(s.Rows), Metrics: s.Metrics, Updates: updates}
}

const sendsUpdate = "the change that training on the rows makes to the model's weights, and any loss"

var trainOp = &fed.Op[Request, Update]{
	Name: "average.train", Trains: true, Sends: sendsUpdate, Check: checkUpdate,
	Run: func(ctx context.Context, call *fed.Call, in *Request) (*Update, error) {
		delta, result, err := train(ctx, call, in.Weights, local.Task{Mu: call.Job.Strategy.Mu, Anchor: in.Weights, Repeat: in.Repeat})
		if err != nil {
			return nil, err
		}
		return newUpdate(call, delta, result, in.Repeat), nil
	},
}

// TrainAmong is the op for sites that cannot claim more rows, and so more weight, than they joined with.
func TrainAmong(p *plan.Plan) *fed.Op[Request, Update] {
	return trainOp.Expecting(func(site string, out *Update) error { return checkWeight(p, site, out) })
}

func checkWeight(p *plan.Plan, site string, out *Update) error {
	if !p.Job.IsMasked() && out.Weight != WeightOf(p.Job, out.Rows) {
		return errors.New("its row count, weight or loss is out of range")
	}
	return p.Census.CheckRows(site, data.Train, out.Rows)
}

// WeightOf is what a site counts for in a mean.
func WeightOf(j *job.Job, rows int64) int64 {
	if j.Strategy.Weighting == job.ByRows {
		return rows
	}
	return 1
}

// train returns the change to the weights, times the site's weight.
func train(ctx context.Context, call *fed.Call, from []float32, task local.Task) ([]float32, local.Result, error) {
	trainer, err := local.At(call)
	if err != nil {
		return nil, local.Result{}, err
	}
	weights := fed.Buffer[float32](call, len(from))
	result, err := trainer.Train(ctx, weights, from, task)
	kernel.ScaledDiff(weights, weights, from, float32(WeightOf(call.Job, result.Rows)))
	return weights, result, err
}

func newUpdate(call *fed.Call, delta []float32, result local.Result, repeat int) *Update {
	return &Update{
		Delta:  Compress(call, delta, result.Parameters, fmt.Sprint("rounding ", repeat)),
		Weight: WeightOf(call.Job, result.Rows),
		Seen:   Seen{Loss: result.Loss * float64(result.Rows), Rows: result.Rows, Metrics: result.Metrics},
	}
}

// Compress codes a vector as the job says. It spares running statistics: rounding could make a variance negative.
func Compress(call *fed.Call, vector []float32, parameters int, purpose string) tensor.Quantized {
	if bits := call.Job.Strategy.CompressBits(); bits > 0 {
		return tensor.Quantize(vector, parameters, bits, call.Random(purpose))
	}
	return tensor.Quantized{Values: vector}
}

func checkUpdate(in *Request, out *Update) error {
	if out.Delta.Len() != len(in.Weights) {
		return fmt.Errorf("it has %d weights, not %d", out.Delta.Len(), len(in.Weights))
	}
	if out.Rows < 1 || out.Rows > data.MaxRows || out.Weight < 1 || out.Weight > out.Rows || out.Loss < 0 {
		return errors.New("its row count, weight or loss is out of range")
	}
	return errors.Join(out.Delta.Check(), out.Metrics.Check(out.Rows))
}
