package cli

import (
	"fmt"
	"io"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/value"
)

func writeValues(w io.Writer, r *value.Result, dir string) error {
	t := &table{}
	add := func(name, value, standardError, share, reward string) {
		cells := []string{name, value}
		if r.Permutations > 0 {
			cells = append(cells, standardError)
		}
		if cells = append(cells, share); r.Budget > 0 {
			cells = append(cells, reward)
		}
		t.add(cells...)
	}
	add("site", "value", "standard error", "share", "reward")
	shares := r.Shares()
	for _, name := range r.Ranked() {
		site := r.Sites[name]
		add(name, number(site.Value), amount(site.StandardError), fmt.Sprintf("%.1f%%", 100*shares[name]), money(site.Reward, r.Budget))
	}
	if err := t.write(w); err != nil {
		return err
	}
	m, _ := job.FindMetric(r.Metric)
	method := "exact"
	if r.Permutations > 0 {
		method = fmt.Sprintf("sampled from %d orders of the sites", r.Permutations)
	}
	_, err := fmt.Fprintf(w, "\nValidation %s is %s with all sites, and %s for a constant guess.\nThe values are %s, and add up to %s, the gain over that guess.\n%s",
		fault.Printable(r.Metric), number(float64(m.Better)*r.All), number(float64(m.Better)*r.None), method, number(r.All-r.None), reportLine(dir, run.ValuePage))
	return err
}

// money shows a reward to the cent, unless that would hide the largest in its column, or make it unreadable.
func money(value *float64, largest float64) string {
	if value == nil || 0 < largest && largest < 1 || largest >= 1e15 {
		return amount(value)
	}
	return fmt.Sprintf("%.2f", *value)
}
