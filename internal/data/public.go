package data

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Under differential privacy a schema comes from the job, since any statistic of the rows would leave without noise.

// KeepPublic takes out of a description what the cells have shown, beyond a column's type and the classes.
func (d *Description) KeepPublic(settings *job.Data) {
	bounded, listed := byName(settings.Bounds), byName(settings.Categorical)
	for i, column := range d.Columns {
		_, isListed := listed[nameKey(column.Name)]
		isText := column.Categorical && !column.Boolean && bounded[nameKey(column.Name)] == nil
		d.Columns[i] = ColumnType{Name: column.Name, Categorical: isListed || isText, Date: column.Date}
	}
	if d.Sparse != nil {
		d.Sparse = &SparseShape{Width: statedWidth(&settings.Rules)}
	}
}

// RepeatsGroups reports whether two of a site's rows are of one group.
func (s Splits) RepeatsGroups() bool {
	var groups []uint64
	for _, rows := range s {
		for i := 0; i < len(rows.Index) && rows.Table.Groups != nil; i++ {
			groups = append(groups, rows.Table.Groups[rows.Index[i]])
		}
	}
	slices.Sort(groups)
	return len(slices.Compact(groups)) < len(groups)
}

// Bounds returns a function that gives the job's bounds of a column as the model reads it, after any transform.
// Pixels and sparse values are taken to lie from 0 to 1.
func (s *Schema) Bounds(j *job.Job) func(column string) (low, high float64) {
	bounds, transforms := byName(j.Data.Bounds), byName(s.Rules.Transform)
	return func(column string) (low, high float64) {
		given := bounds[nameKey(column)]
		if given == nil {
			return 0, 1
		}
		low, high = float64(given[0]), float64(given[1])
		for _, t := range transforms[nameKey(column)] {
			low, high = t.Apply(low), t.Apply(high)
		}
		return low, high
	}
}

// Misfits warns of columns that the job's bounds and categories describe badly. It reads the rows, so it must stay at their site.
func (t *Table) Misfits(j *job.Job) (notes []string) {
	const tolerated = 0.1
	if !j.IsPrivate() {
		return nil
	}
	bounded, listed, bounds := byName(j.Data.Bounds), byName(j.Data.Categorical), (&Schema{Rules: j.Data.Rules}).Bounds(j)
	note := func(name string, fits func(row int) bool, what string) {
		misfits := 0
		for row := range t.Len {
			if !fits(row) {
				misfits++
			}
		}
		if share := float64(misfits) / float64(t.Len); share > tolerated {
			notes = append(notes, fmt.Sprintf("%s: in %.0f%% of the rows, the column %s %s", t.Source, 100*share, fault.Quote(name), what))
		}
	}
	noteRange := func(name string, value func(row int) float64) {
		if low, high := bounds(name); bounded[nameKey(name)] != nil {
			slack := 1e-6 * max(math.Abs(low), math.Abs(high)) // of float32
			note(name, func(row int) bool { return !(value(row) < low-slack || value(row) > high+slack) }, "lies outside its data.bounds; check them, and their unit")
		}
	}
	for _, c := range t.Columns {
		if values := keySet(listed[nameKey(c.Name)], ValueKey); c.Categorical && len(values) > 0 {
			note(c.Name, func(row int) bool { return c.Codes[row] == missingCode || values[c.Values[c.Codes[row]].Key] },
				"holds a value that data.categorical does not list, and that the model will ignore; check the spellings")
		} else if !c.Categorical {
			noteRange(c.Name, func(row int) float64 { return float64(c.Numbers[row]) })
		}
	}
	if t.Label.Numbers != nil {
		noteRange(t.Label.Name, func(row int) float64 { return t.Label.Numbers[row] })
	}
	return notes
}

// ScaleByBounds sets each number's scaling, so that its bounds become -2 and 2.
func (s *Schema) ScaleByBounds(j *job.Job) {
	bounds := s.Bounds(j)
	scaling := func(column string) Scaling {
		low, high := bounds(column)
		return Scaling{Mean: (low + high) / 2, Scale: (high - low) / 4}
	}
	for i, feature := range s.Features {
		if !feature.Categorical {
			s.Features[i].Scaling = scaling(feature.Name)
		}
	}
	if s.Task() == job.Regression {
		s.Target = scaling(s.Rules.Label)
	}
}

// CheckPublic makes sure that the job says all that the rows may not. A model that it starts from has its encoding already.
func (s *Schema) CheckPublic(j *job.Job, isEncoded bool) error {
	const under = "under privacy.differential, since reading that off the rows would show them"
	var problems []error
	var unbounded, unlisted []string
	bounded, numbers, dates := byName(j.Data.Bounds), map[string]string{}, ""
	for _, feature := range s.Features {
		switch key := nameKey(feature.Name); {
		case !feature.Categorical:
			if numbers[key] = feature.Name; bounded[key] == nil && (!isEncoded || job.HasTrees(j.Model.Type)) {
				unbounded = append(unbounded, feature.Name)
			}
			if feature.Date {
				dates = "; write dates as in [2010-01-01, 2030-12-31]"
			}
		case feature.Categories == nil && !isEncoded:
			unlisted = append(unlisted, feature.Name)
		}
	}
	if label := nameKey(s.Rules.Label); s.Task() == job.Regression {
		if numbers[label] = s.Rules.Label; bounded[label] == nil {
			unbounded = append(unbounded, s.Rules.Label)
		}
	}
	if unbounded != nil {
		problems = append(problems, j.Errorf("data.bounds", "must give the range of each number %s; it lacks %s; "+
			"add each as in {%s: [0, 100]}, with [0, 1] for true and false%s", under, fault.List(unbounded), job.Scalar(unbounded[0]), dates))
	}
	if unlisted != nil {
		problems = append(problems, j.Errorf("data.categorical", "must list the values of each category %s; it lacks those of %s; add each as in {%s: [a, b]}",
			under, fault.List(unlisted), job.Scalar(unlisted[0])))
	}
	if s.Sparse != nil && j.Data.Width == 0 && !isEncoded {
		problems = append(problems, j.Errorf("data.width", "must give the highest index %s; add it", under))
	}
	bounds := s.Bounds(j)
	for _, name := range slices.Sorted(maps.Keys(j.Data.Bounds)) {
		key := fmt.Sprint("data.bounds.", name)
		if low, high := bounds(name); numbers[nameKey(name)] == "" {
			problems = append(problems, j.Errorf(key, "is no numeric column that the model reads; remove it, or choose from %s", fault.List(slices.Sorted(maps.Values(numbers)))))
		} else if !(low < high && high-low < math.MaxFloat64) {
			problems = append(problems, j.Errorf(key, "leaves no range after data.transform; give the bounds as the files hold the column, and above -1 for log1p"))
		}
	}
	return errors.Join(problems...)
}
