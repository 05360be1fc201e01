package run

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/metric"
)

// Curves gathers a job's records into lines that are short enough to draw, however many rounds it has.
type Curves struct {
	Last  *Record
	lines map[[2]string]*thinned
}

// Curve is one figure over the rounds. Its slices run in parallel.
type Curve struct {
	Group string // train, validation, test, staleness, prune or privacy
	Name  string

	Rounds, Seconds, Bytes, Values []float64
}

// mostPoints bounds a curve, and mostCurves their number, since a trainer names its own metrics.
const mostPoints, mostCurves = 512, 1000

type point struct{ round, seconds, bytes, value float64 }

// thinned keeps every stride-th point, and the last.
type thinned struct {
	points       []point
	last         point
	seen, stride int
}

func (t *thinned) add(p point) {
	if t.seen%t.stride == 0 {
		t.points = append(t.points, p)
	}
	if t.last, t.seen = p, t.seen+1; len(t.points) == mostPoints {
		for i := range mostPoints / 2 {
			t.points[i] = t.points[2*i]
		}
		t.points, t.stride = t.points[:mostPoints/2], 2*t.stride
	}
}

// Add takes in the next round.
func (c *Curves) Add(r *Record) {
	if c.Last = r; c.lines == nil {
		c.lines = map[[2]string]*thinned{}
	}
	r.eachFigure(func(group string, round int, values map[string]float64) {
		for name, value := range values {
			key := [2]string{group, name}
			if c.lines[key] == nil && len(c.lines) < mostCurves {
				c.lines[key] = &thinned{stride: 1}
			}
			if line := c.lines[key]; line != nil {
				line.add(point{float64(round), r.SimulatedSeconds, float64(r.BytesUp + r.BytesDown), value})
			}
		}
	})
}

// All returns the curves by group, and in each the metrics in their usual order.
func (c *Curves) All() (curves []Curve) {
	groups := map[string]map[string]*thinned{}
	for key, line := range c.lines {
		if groups[key[0]] == nil {
			groups[key[0]] = map[string]*thinned{}
		}
		groups[key[0]][key[1]] = line
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for _, name := range metric.InOrder(groups[group]) {
			curve, line := Curve{Group: group, Name: name}, groups[group][name]
			for _, p := range slices.Compact(append(slices.Clone(line.points), line.last)) {
				curve.Rounds, curve.Seconds = append(curve.Rounds, p.round), append(curve.Seconds, p.seconds)
				curve.Bytes, curve.Values = append(curve.Bytes, p.bytes), append(curve.Values, p.value)
			}
			curves = append(curves, curve)
		}
	}
	return curves
}

// ReadCurves gathers the lines of a metrics file.
func ReadCurves(metrics io.Reader) (*Curves, error) {
	curves := &Curves{}
	for lines := json.NewDecoder(metrics); lines.More(); {
		record := &Record{}
		if err := lines.Decode(record); err != nil {
			return nil, fmt.Errorf("%s: %w", MetricsFile, err)
		}
		curves.Add(record)
	}
	return curves, nil
}
