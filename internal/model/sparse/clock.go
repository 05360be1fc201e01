package sparse

import "math"

// Clock is the steps that a table has taken. Penalties are lazy: an entry is stamped with
// the steps whose penalties it has had, and the rest are worked out whenever it is read.
type Clock struct {
	Steps int64  `json:"steps"`
	Since int64  `json:"since"` // the steps that a stamp of 1 stands for
	Spans []Span `json:"spans"` // of the steps since then
}

// Span is a run of steps at one rate.
type Span struct {
	Rate float64 `json:"rate"`
	End  int64   `json:"end"`
}

// Past these, all entries are brought up to date, and the clock starts anew.
const (
	mostSpans   = 16
	mostStamped = math.MaxUint32 - 1
)

// stamp is that of an entry that is up to date. It is never 0.
func (c *Clock) stamp() uint32 { return uint32(c.Steps - c.Since + 1) }

func (c *Clock) continues(rate float64) bool {
	return len(c.Spans) > 0 && c.Spans[len(c.Spans)-1].Rate == rate
}

func (c *Clock) hasRoomFor(rate float64) bool {
	return c.Steps-c.Since < mostStamped && (len(c.Spans) < mostSpans || c.continues(rate))
}

func (c *Clock) tick(rate float64) {
	if c.Steps++; !c.continues(rate) {
		c.Spans = append(c.Spans, Span{Rate: rate})
	}
	c.Spans[len(c.Spans)-1].End = c.Steps
}

// weight returns a cell's weight as of now. It changes nothing, so no reading can alter what is learnt.
func (c *Clock) weight(s *stepper, cell []float32, stamp uint32) float32 {
	if s.method == ftrl {
		return s.leader(cell, float64(c.Steps))
	}
	if !s.isLazy() {
		return cell[0]
	}
	w, gain := float64(cell[0]), float64(s.gain(cell))
	size, done := math.Abs(w), c.Since+int64(stamp)-1
	for _, span := range c.Spans {
		if span.End > done {
			size, done = s.shrink(size, float64(span.End-done), span.Rate*gain), span.End
		}
	}
	return float32(math.Copysign(size, w))
}

// bias is weight for a cell without penalties.
func (s *stepper) bias(cell []float32) float32 {
	if s.method == ftrl {
		return s.leader(cell, 0)
	}
	return cell[0]
}

func (s *stepper) isLazy() bool { return s.method != ftrl && s.l1+s.l2 > 0 }

// isStored reports whether a cell holds its weight as of now.
func (s *stepper) isStored() bool { return s.method != ftrl && !s.isLazy() }
