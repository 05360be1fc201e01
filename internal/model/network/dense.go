package network

import (
	"fmt"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/tensor"
)

// dense is y[rows×out] = x[rows×in] · weight[in×out] + bias.
type dense struct {
	in, out      int
	weight, bias *tensor.Part
	rows, cols   kernel.Offsets
	sums         columnSums
}

func (b *builder) dense(spec *job.Dense) error {
	if len(b.shape) != 1 {
		return fmt.Errorf("dense needs a flat row, but its input is %dx%d with %d channels; put flatten before it", b.shape[0], b.shape[1], b.shape[2])
	}
	b.addDense(spec.Units)
	return nil
}

func (b *builder) addDense(out int) {
	in := b.shape[0]
	weight, bias := b.affine([]int{in, out}, []int{1, 0})
	b.push(plainStage, []int{out}, func() layer {
		return &dense{in: in, out: out, weight: weight, bias: bias, cols: kernel.Grid(kernel.Axis{Count: in, Step: 1})}
	})
}

func (l *dense) view(x []float32, rows int) kernel.View {
	if l.rows.Len() < rows {
		l.rows = kernel.Grid(kernel.Axis{Count: rows, Step: l.in})
	}
	return kernel.View{Data: x, Rows: l.rows.Slice(0, rows), Cols: l.cols}
}

func (l *dense) forward(p *pass, x, y []float32) {
	kernel.MatMul(y, l.view(x, p.rows), l.weight.In(p.weights), l.bias.In(p.weights))
}

func (l *dense) backward(p *pass, x, _, dy, dx []float32) {
	if dx != nil {
		kernel.MatMulT(dx, dy, l.weight.In(p.weights), p.rows, l.in, l.out)
	}
	kernel.MatMulAdd(l.weight.In(p.into), l.view(x, p.rows).T(), dy, l.out)
	l.sums.add(l.bias.In(p.into), dy)
}

// columnSums adds up a matrix's rows, as its product with a row of ones.
type columnSums struct{ zeros kernel.Offsets }

var one = []float32{1}

func (c *columnSums) add(sums, matrix []float32) {
	rows := len(matrix) / len(sums)
	if c.zeros.Len() < rows {
		c.zeros = kernel.Grid(kernel.Axis{Count: rows})
	}
	kernel.MatMulAdd(sums, kernel.View{Data: one, Rows: c.zeros.Slice(0, 1), Cols: c.zeros.Slice(0, rows)}, matrix, len(sums))
}
