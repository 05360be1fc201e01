package metric

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/consort-fl/consort/internal/fault"
)

// Means are the metrics that trainers report, by name, as sums weighted by rows. A site may leave out one that is not defined there.
type Means map[string]weighted

type weighted struct {
	Sum  float64 `json:"sum"`
	Rows int64   `json:"rows"`
}

// MaxMeans is how many metrics a trainer may report.
const MaxMeans = 200

// MeansOf weights one site's metrics.
func MeansOf(values map[string]float64, rows int64) Means {
	means := Means{}
	for name, value := range values {
		means[name] = weighted{value * float64(rows), rows}
	}
	return means
}

// Add takes in another's rows.
func (m *Means) Add(part Means) {
	for name, term := range part {
		if *m == nil {
			*m = Means{}
		}
		(*m)[name] = weighted{(*m)[name].Sum + term.Sum, (*m)[name].Rows + term.Rows}
	}
}

// Values returns the means.
func (m Means) Values() map[string]float64 {
	values := make(map[string]float64, len(m))
	for name, term := range m {
		values[name] = term.Sum / float64(term.Rows)
	}
	return values
}

// The length is checked apart, since a counted repeat of these classes takes megabytes in every process.
var meanName = regexp.MustCompile(`^[\pL\pN][\pL\pN _./@:()%+-]*$`)

// CheckNames reports whether a trainer may report metrics of some names.
func CheckNames(names []string) error {
	if len(names) > MaxMeans {
		return fmt.Errorf("its %d metrics are past the limit of %d", len(names), MaxMeans)
	}
	for _, name := range names {
		switch {
		case utf8.RuneCountInString(name) > 64 || !meanName.MatchString(name):
			return fmt.Errorf("%s cannot name a metric; use up to 64 letters, digits and _ . / @ -", fault.Quote(name))
		case slices.Contains(extraKeys, name):
			return fmt.Errorf("%s cannot name a metric, since reports have another use for it; rename it", fault.Quote(name))
		}
	}
	return nil
}

// Check reports whether one site's metrics, of some rows, are well formed.
func (m Means) Check(rows int64) error {
	const largest = 1e100 // so that no total overflows
	if err := CheckNames(slices.Collect(maps.Keys(m))); err != nil {
		return err
	}
	for name, term := range m {
		switch {
		case term.Rows < 1 || term.Rows > rows:
			return errors.New("a metric is not of its rows")
		case !(term.Sum > -largest && term.Sum < largest):
			return fmt.Errorf("the metric %s is out of range; if training has diverged, lower the learning rate", fault.Quote(name))
		}
	}
	return nil
}
