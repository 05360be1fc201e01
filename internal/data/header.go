package data

import (
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
)

// maxTitleRows is how far down the header may stand.
const maxTitleRows = 50

// heading is what stands above a file's rows.
type heading struct {
	names     []string // "" for a column that the file's header leaves unnamed
	fromFile  bool
	firstLine int // rows that start before it are not data
}

// findHeading skips title lines, and decides whether the first row after them is a header.
func (d *dialect) findHeading(file string, o *Options) (heading, error) {
	top := d.rows[:min(len(d.rows), maxTitleRows)]
	d.findNumericColumns()
	expected := keySet(o.expectedNames(), nameKey)
	headerAt := func(i int) (heading, error) {
		names := top[i].cells[:min(len(top[i].cells), max(filledWidth(top[i].cells), d.bodyWidth(i+1)))]
		return heading{names: names, fromFile: true, firstLine: top[i].line + 1}, nil
	}

	// A name that the job expects is the best evidence, so look for one first.
	for i, row := range top {
		if d.spansTable(row) && d.holdsNames(i, expected) {
			return headerAt(i)
		}
		if d.spansTable(row) && d.holdsNumbers(row) {
			break
		}
	}
	var stray *sampleRow // neither a title nor as wide as the table
	for i, row := range top {
		switch {
		case d.spansTable(row) && d.readsAsHeader(i, len(o.Header) > 0):
			return headerAt(i)
		case d.spansTable(row) || len(row.cells) == d.width && !d.isWord(row.cells[0]):
			if stray != nil {
				return heading{}, raggedError(file, stray.line, len(stray.cells), d.width)
			}
			names, err := o.namesWithoutHeader(file, d.bodyWidth(i), len(row.cells))
			return heading{names: names, firstLine: row.line}, err
		case stray == nil && (2*filled(row) > d.width && filled(row) > 1 || !slices.ContainsFunc(row.cells, d.isWord)):
			stray = &top[i]
		}
	}
	return heading{}, fault.Input("%s: no table starts in its first %d lines; remove the text above the table", file, maxTitleRows)
}

func raggedError(file string, line, cells, width int) error {
	advice := "fill in the missing cells, or remove the line"
	if cells > width {
		advice = "put quotes around text that holds the separator, or remove the extra cells"
	}
	return fault.Input("%s:%d: the row has %d cells, but the table has %d columns; %s", file, line, cells, width, advice)
}

func filled(row sampleRow) (count int) {
	for _, cell := range row.cells {
		if cell != "" {
			count++
		}
	}
	return count
}

// bodyWidth is the table's width from a row on, less the empty columns that trailing separators make.
func (d *dialect) bodyWidth(from int) (width int) {
	for _, row := range d.rows[from:] {
		if len(row.cells) == d.width {
			width = max(width, filledWidth(row.cells))
		}
	}
	return width
}

// spansTable tells a header or a row of data from a title, which a spreadsheet pads with empty cells.
func (d *dialect) spansTable(row sampleRow) bool {
	if filledWidth(row.cells) > d.width || len(row.cells) < d.width-1 {
		return false
	}
	below := slices.IndexFunc(d.rows, func(r sampleRow) bool { return r.line > row.line })
	if below < 0 {
		return true
	}
	width := d.bodyWidth(below)
	enough := filled(row) >= min(2, width) && (2*filled(row) > width || !d.isWord(row.cells[0]) || d.holdsNumbers(row))
	return len(row.cells) >= width && enough
}

func (d *dialect) findNumericColumns() {
	d.numeric = make([]bool, d.width)
	for c := range d.numeric {
		numbers, words := 0, 0
		for _, row := range d.rows {
			switch {
			case len(row.cells) != d.width:
			case d.looksNumeric(row.cells[c]):
				numbers++
			case d.isWord(row.cells[c]):
				words++
			}
		}
		d.numeric[c] = numbers > 0 && numbers >= words-1 // the header is one word, and a title may be another
	}
}

// overNumbers counts a row's words and numbers in the columns that hold numbers.
func (d *dialect) overNumbers(row sampleRow) (words, numbers int) {
	for c, cell := range row.cells[:min(len(row.cells), len(d.numeric))] {
		switch {
		case !d.numeric[c]:
		case d.looksNumeric(cell):
			numbers++
		case d.isWord(cell):
			words++
		}
	}
	return words, numbers
}

func (d *dialect) holdsNumbers(row sampleRow) bool {
	words, numbers := d.overNumbers(row)
	return numbers > 0 && words == 0
}

// recurs reports whether a cell of row i comes again further down its column, as a name would not.
func (d *dialect) recurs(i, column int) bool {
	cell := d.rows[i].cells[column]
	return slices.ContainsFunc(d.rows[i+1:], func(row sampleRow) bool {
		return column < len(row.cells) && row.cells[column] == cell && !slices.Equal(row.cells, d.rows[i].cells)
	})
}

func (d *dialect) holdsNames(i int, expected map[string]bool) bool {
	row, matches := d.rows[i], 0
	for c, cell := range row.cells {
		if expected[nameKey(cell)] && !d.isNumber(cell) && !d.recurs(i, c) {
			matches++
		}
	}
	// One match among numbers may be a class that is spelt like its column.
	return matches > 1 || matches == 1 && (!d.holdsNumbers(row) || len(expected) <= 2)
}

// readsAsHeader judges a row by its looks: words above numbers or, in a table of
// text alone, words that no row repeats.
func (d *dialect) readsAsHeader(i int, jobNamesColumns bool) bool {
	row := d.rows[i]
	if slices.Contains(d.numeric, true) {
		words, numbers := d.overNumbers(row)
		return words > numbers
	}
	for c := range row.cells {
		if jobNamesColumns || d.recurs(i, c) {
			return false
		}
	}
	return true
}

// expectedNames lists the column names that the job or model knows.
func (o *Options) expectedNames() []string {
	names := slices.Concat(o.Header, o.Use, []string{o.Label, defaultLabel})
	if o.Schema != nil {
		for _, feature := range o.Schema.Features {
			names = append(names, feature.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// namesWithoutHeader names the columns of a file whose rows hold from least to most cells.
func (o *Options) namesWithoutHeader(file string, least, most int) ([]string, error) {
	fits := func(names []string) bool { return least <= len(names) && len(names) <= most }
	if len(o.Header) == 0 {
		return numberedNames(least), nil
	}
	if fits(o.Header) {
		return o.Header, nil
	}
	unlabelled := slices.DeleteFunc(slices.Clone(o.Header), func(name string) bool { return nameKey(name) == nameKey(o.Label) })
	if o.Unlabelled && fits(unlabelled) {
		return unlabelled, nil
	}
	return nil, fault.Input("%s: the file has no header and %d columns, but data.header names %d (%s); make them agree, or add a header line",
		file, least, len(o.Header), fault.List(o.Header))
}

func numberedNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("c", i+1)
	}
	return names
}
