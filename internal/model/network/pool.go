package network

import (
	"fmt"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
)

// window is the geometry of a pooling layer. Pixels past the last whole window are left out.
type window struct {
	in, out      grid
	size, stride int
}

func (b *builder) pool(spec *job.Pool, takeMax bool) error {
	height, width, channels, err := b.image("pooling")
	if err != nil {
		return err
	}
	if spec.Size > min(height, width) {
		return fmt.Errorf("a window of %d is larger than its %dx%d input; use a smaller one, or less pooling before it", spec.Size, height, width)
	}
	w := window{in: grid{height, width, channels}, size: spec.Size, stride: spec.Stride}
	if w.stride == 0 {
		w.stride = w.size
	}
	w.out = grid{(height-w.size)/w.stride + 1, (width-w.size)/w.stride + 1, channels}
	if takeMax {
		b.push(maxPoolStage, w.out.shape(), func() layer { return &maxPool{window: w} })
	} else {
		b.push(plainStage, w.out.shape(), func() layer { return &avgPool{w} })
	}
	return nil
}

// each calls visit with the positions of every output pixel and each input pixel of its window.
func (w *window) each(rows int, visit func(out, in, tap int)) {
	out, channels := 0, w.in.channels
	for r := range rows {
		for y := range w.out.height {
			for x := range w.out.width {
				corner := r*w.in.size() + (y*w.in.width+x)*w.stride*channels
				for i := range w.size {
					for j := range w.size {
						visit(out, corner+(i*w.in.width+j)*channels, i*w.size+j)
					}
				}
				out += channels
			}
		}
	}
}

// maxPool keeps the first largest value of each window.
type maxPool struct {
	window
	which []float32 // the tap that each output came from
}

func (l *maxPool) forward(p *pass, x, y []float32) {
	which, n := resize(&l.which, len(y)), l.in.channels
	clear(which)
	l.each(p.rows, func(out, in, tap int) {
		if tap == 0 {
			copy(y[out:out+n], x[in:])
		} else {
			kernel.KeepMax(y[out:out+n], which[out:], x[in:], float32(tap))
		}
	})
}

func (l *maxPool) backward(p *pass, _, _, dy, dx []float32) {
	clear(dx)
	l.each(p.rows, func(out, in, tap int) {
		kernel.AddWhere(dx[in:in+l.in.channels], dy[out:], l.which[out:], float32(tap))
	})
}

type avgPool struct{ window }

func (l *avgPool) forward(p *pass, x, y []float32) {
	clear(y)
	share := 1 / float32(l.size*l.size)
	l.each(p.rows, func(out, in, _ int) { kernel.AddScaled(y[out:out+l.in.channels], x[in:], share) })
}

func (l *avgPool) backward(p *pass, _, _, dy, dx []float32) {
	clear(dx)
	share := 1 / float32(l.size*l.size)
	l.each(p.rows, func(out, in, _ int) { kernel.AddScaled(dx[in:in+l.in.channels], dy[out:], share) })
}
