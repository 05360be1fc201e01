package data

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/tensor"
)

// Encoded presents a table as a schema's inputs and targets. It encodes rows as
// they are asked for, so images stay bytes and categories stay codes in memory.
type Encoded struct {
	schema  *Schema
	table   *Table
	width   int
	columns []encodedColumn
	classOf []int32 // by the label's code
	flip    *flip
}

type encodedColumn struct {
	*Column
	feature *Feature
	offset  int     // of its first input
	slotOf  []int32 // by code: the position in the feature's categories, or their number for any other
}

// Bind matches a table's columns and values to the schema's.
func (s *Schema) Bind(t *Table) (*Encoded, error) {
	e := &Encoded{schema: s, table: t, width: tensor.Size(s.InputShape())}
	if held, taken := inputKind(t.imageShape(), t.sparseShape()), inputKind(s.Image, s.Sparse); held != taken {
		return nil, fault.Input("%s: it holds %s, but the model takes %s; give data of the same kind", t.Source, held, taken)
	}
	columns, offset := t.columnsByKey(), 0
	for i := range s.Features {
		feature := &s.Features[i]
		column := columns[nameKey(feature.Name)]
		if column != nil && !feature.Categorical {
			column = column.asNumbers()
		}
		if column == nil || (column.Categorical != feature.Categorical || column.Date != feature.Date) && !column.isEmpty() {
			return nil, fault.Input("%s: the column %s is missing, or is not of the type that it has in training", t.Source, fault.Quote(feature.Name))
		}
		e.columns = append(e.columns, encodedColumn{column, feature, offset, slots(column, feature)})
		offset += feature.Inputs()
	}
	var err error
	if t.Label != nil {
		e.classOf, err = s.classesOf(t)
	}
	return e, err
}

func (t *Table) imageShape() []int {
	if t.Images == nil {
		return nil
	}
	return t.Images.Shape
}

func inputKind(image []int, sparse *SparseShape) string {
	if sparse != nil {
		return "sparse rows"
	}
	if image == nil {
		return "a table"
	}
	return fmt.Sprint("images of shape ", image)
}

func slots(column *Column, feature *Feature) []int32 {
	slotOf := make([]int32, len(column.Values))
	for code, value := range column.Values {
		slot, found := slices.BinarySearchFunc(feature.Categories, value.Key, compareKeys)
		if !found {
			slot = len(feature.Categories)
		}
		slotOf[code] = int32(slot)
	}
	return slotOf
}

// slot returns a row's position among a categorical feature's inputs, or -1 if it is missing.
func (c *encodedColumn) slot(row int32) int {
	if !c.Categorical || c.Codes[row] == missingCode {
		return -1
	}
	return int(c.slotOf[c.Codes[row]])
}

// number returns a row's value of a numeric feature, if it has one.
func (c *encodedColumn) number(row int32) (float64, bool) {
	if c.Categorical || isMissing(c.Numbers[row]) {
		return 0, false
	}
	return float64(c.Numbers[row]), true
}

func (s *Schema) classesOf(t *Table) ([]int32, error) {
	label, name := t.Label, fault.Quote(t.Label.Name)
	if s.Task() == job.Regression {
		if label.Numbers == nil {
			// With decimal commas, 1.234 is a word whose key is a number.
			word := label.Classes.Values[max(0, slices.IndexFunc(label.Classes.Values, func(v Value) bool { return !isNumberKey(v.Key) }))]
			return nil, fault.Input("%s:%d: the label %s is a number elsewhere, but here %s; correct it, or list it in data.missing",
				t.Source, word.Line, name, quoteCell(word.Text, t.discreet))
		}
		return nil, nil
	}
	if label.Classes == nil {
		return nil, fault.Input("%s: the label %s has more than %d values, so it is not a class", t.Source, name, MaxClasses)
	}
	classOf, classify := make([]int32, len(label.Classes.Values)), s.classifier()
	for code, value := range label.Classes.Values {
		class := classify(value.Key)
		if class >= 0 {
			classOf[code] = int32(class)
			continue
		}
		problem := "which is none of the classes " + fault.List(s.Classes) + "; spell it as in training, or list all spellings of the event in data.positive"
		if s.Rules.Positive != nil {
			problem = "which is in neither data.positive nor data.negative; add it to one of them, or to data.missing"
		}
		return nil, fault.Input("%s:%d: the label %s is %s, %s", cmp.Or(value.file, t.Source), value.Line, name, quoteCell(value.Text, t.discreet), problem)
	}
	return classOf, nil
}

// classifier returns a function from a label's key to its class, or to -1.
func (s *Schema) classifier() func(key string) int {
	if s.Rules.Positive == nil {
		keys := make([]string, len(s.Classes))
		for i, class := range s.Classes {
			keys[i] = ValueKey(class)
		}
		if areTruths(keys...) {
			return func(key string) int {
				return slices.IndexFunc(keys, func(class string) bool { return isTruth(key) && truths[key] == truths[class] })
			}
		}
		return func(key string) int { return slices.Index(keys, key) }
	}
	positive, negative := listing(s.Rules.Positive), listing(s.Rules.Negative)
	return func(key string) int {
		switch {
		case slices.ContainsFunc(s.Rules.Negative, func(text string) bool { return ValueKey(text) == key }):
			return 0
		case positive(key):
			return 1
		case len(s.Rules.Negative) == 0 || negative(key):
			return 0
		}
		return -1
	}
}

// LargestInput keeps a wild value in a file for prediction from overflowing the model's sums.
const LargestInput = 1e9

// Inputs writes the given rows to dst, one after another.
func (e *Encoded) Inputs(dst []float32, rows []int32) {
	if images := e.table.Images; images != nil {
		images.touch(rows, e.width)
		for i, row := range rows {
			kernel.Widen(dst[i*e.width:][:e.width], images.Pixels[int(row)*e.width:][:e.width], PixelScale)
		}
		return
	}
	clear(dst[:len(rows)*e.width]) // a missing number is its mean, and so 0
	if e.table.Sparse != nil {
		e.scatter(dst, rows)
	}
	for c := range e.columns {
		column := &e.columns[c]
		width := column.feature.Inputs()
		for i, row := range rows {
			at := i*e.width + column.offset
			if value, ok := column.number(row); ok {
				if value = column.feature.Scaling.Apply(value); math.Abs(value) > LargestInput {
					value = math.Copysign(LargestInput, value)
				}
				dst[at] = float32(value)
			} else if slot := column.slot(row); slot >= 0 && slot < width {
				dst[at+slot] = 1
			}
		}
	}
}

// touch reads a byte of each cache line of some rows. Shuffled rows all miss the
// cache, and this tight loop has the misses overlap instead of queueing.
func (im *Images) touch(rows []int32, width int) {
	const cacheLine, most = 64, 1024 // past that the processor sees the pattern itself
	var seen byte
	for at := 0; at < min(width, most); at += cacheLine {
		for _, row := range rows {
			seen |= im.Pixels[int(row)*width+at]
		}
	}
	runtime.KeepAlive(seen)
}

// Label returns a row's class, counted from 0, or for regression its label in its own units.
func (e *Encoded) Label(row int32) float64 {
	if e.flip != nil {
		return e.flip.label(row)
	}
	if e.schema.Task() == job.Regression {
		return e.table.Label.Numbers[row]
	}
	return float64(e.classOf[e.table.Label.Classes.Codes[row]])
}

// ClassRows counts some of the table's rows by class.
func (e *Encoded) ClassRows(rows Rows) []int64 {
	counts := make([]int64, len(e.schema.Classes))
	if len(counts) > 0 {
		for code, held := range rows.labelRows() {
			counts[e.classOf[code]] += held
		}
	}
	return counts
}

// Targets writes what a model trains on: each row's class, or its standardised label.
func (e *Encoded) Targets(dst []float32, rows []int32) {
	for i, row := range rows {
		label := e.Label(row)
		if e.schema.Task() == job.Regression {
			label = e.schema.Target.Apply(label)
		}
		dst[i] = float32(label)
	}
}

// Notes is what the user should know about how the table was read.
func (e *Encoded) Notes() []string { return e.table.Notes }
