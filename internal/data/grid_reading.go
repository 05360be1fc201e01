package data

import (
	"errors"
	"regexp"
	"slices"

	"github.com/consort-fl/consort/internal/data/grid"
	"github.com/consort-fl/consort/internal/fault"
)

var (
	errReadAgain = errors.New("the file must be read again")
	errEnough    = errors.New("no more rows are wanted")
)

// gridReading turns the rows of any format into a table. That may take several passes: a column is read as numbers
// until a word shows up, by when their spelling is gone; a late cell may show what earlier ones meant;
// and what looked like a trailing separator may turn out to be a column.
type gridReading struct {
	name    string
	rows    grid.Reader
	options *Options
	heading heading
	dialect *dialect // if the header is one of the rows
	survey  survey
	asText  map[int]bool // the columns that are known to hold words
}

// readGrid visits one table or, with Options.Batch, several. Those come only once all rows are known to be good.
// Unless the reader's names are headed, they only count its columns.
func readGrid(name string, rows grid.Reader, headed bool, o *Options, visit func(*Table) error) error {
	g := &gridReading{name: name, rows: rows, options: o, asText: map[int]bool{}, survey: survey{settings: o.Reading}}
	if err := g.findHeading(headed); err != nil {
		return err
	}
	if o.HeadOnly {
		return visit(&Table{Source: name, Names: g.heading.names, Headed: g.heading.fromFile})
	}
	for {
		batches := 0
		last, err := g.pass(func(*Table) error { batches++; return nil })
		if errors.Is(err, errWantsSurvey) {
			err = g.surveyAll()
		}
		if err == nil && batches > 0 {
			last, err = g.pass(visit)
		}
		if err == nil {
			return visit(last)
		} else if !errors.Is(err, errReadAgain) {
			return err
		}
	}
}

func (g *gridReading) findHeading(headed bool) (err error) {
	if names := g.rows.Names(); names != nil {
		g.heading = heading{fromFile: headed}
		for _, name := range names {
			g.heading.names = append(g.heading.names, cleanText([]byte(name)))
		}
		if !headed {
			g.heading.names, err = g.options.namesWithoutHeader(g.name, len(names), len(names))
		}
		return err
	}
	if text, ok := g.rows.(*delimited); ok {
		g.dialect, g.survey.separator = text.dialect, text.separator
	} else if g.dialect, err = sampleSheet(g.name, g.rows); err != nil {
		return err
	}
	if g.heading, err = g.dialect.findHeading(g.name, g.options); err != nil {
		return err
	}
	for _, row := range g.dialect.rows {
		if row.line >= g.heading.firstLine {
			g.survey.add(&grid.Row{Cells: asBytes(row.cells), Kinds: row.kinds})
		}
	}
	return nil
}

func asBytes(cells []string) [][]byte {
	converted := make([][]byte, len(cells))
	for i, cell := range cells {
		converted[i] = []byte(cell)
	}
	return converted
}

func sampleSheet(name string, sheet grid.Reader) (*dialect, error) {
	d, width := &dialect{}, 0
	err := sheet.Each([]bool{}, func(row *grid.Row) error {
		if width = max(width, len(row.Cells)); !d.sample(row) || width*len(d.rows) > sampleCells {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	if len(d.rows) == 0 {
		return nil, fault.Input("%s: the sheet is empty; choose another, or export the data again", name)
	}
	for i := range d.rows {
		row := &d.rows[i]
		if row.cells = append(row.cells, make([]string, width-len(row.cells))...); row.kinds != nil {
			row.kinds = append(row.kinds, make([]grid.Kind, width-len(row.kinds))...)
		}
	}
	d.measure()
	return d, nil
}

func (g *gridReading) surveyAll() error {
	var wanted []bool
	if g.dialect != nil {
		wanted = []bool{}
	}
	err := g.rows.Each(wanted, func(row *grid.Row) error {
		if row.Line >= g.heading.firstLine {
			g.survey.add(row)
		}
		return nil
	})
	if g.survey.complete = true; err != nil {
		return err
	}
	return errReadAgain
}

// pass returns the table, or its last batch after visiting the others.
func (g *gridReading) pass(visit func(*Table) error) (*Table, error) {
	g.options.inspector.begin(g)
	a, err := newAssembler(g.name, g.heading, &g.survey, g.options, g.asText)
	if err != nil {
		return nil, err
	}
	add := func(row *grid.Row) (kept bool, err error) {
		if batch := g.options.Batch; batch > 0 && a.table.Len == batch {
			if err := visit(a.take()); err != nil {
				return false, err
			}
		}
		return a.add(row)
	}
	if g.dialect != nil {
		err = g.feedBelowHeading(a, add)
	} else {
		err = g.rows.Each(a.wanted(), func(row *grid.Row) error {
			_, err := add(row)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return a.finish()
}

// feedBelowHeading passes on those rows of a text or a sheet that are data.
func (g *gridReading) feedBelowHeading(a *assembler, add func(*grid.Row) (bool, error)) error {
	h, d, o, width := &g.heading, g.dialect, g.options, len(g.heading.names)
	text, isText := g.rows.(*delimited)
	mayWiden := !h.fromFile && len(o.Header) == 0
	mayRepeat := h.fromFile && slices.ContainsFunc(h.names, d.isWord)
	notesEmpty := o.Unlabelled && o.Schema != nil
	lastLine, lastStart := 0, []byte(nil) // of the last row that was kept
	const judgedRows = 10_000
	var padded grid.Row
	if isText {
		text.marks = a.marks()
	}
	previous := 0 // line of a sheet
	err := g.rows.Each(a.wanted(), func(row *grid.Row) error {
		empty := 0
		if isText {
			if empty = text.lastEmpty; a.table.Len+a.table.Blank == judgedRows && o.Batch == 0 {
				a.expect(text.likelyRows())
			}
		} else {
			for line := max(previous+1, h.firstLine); line < row.Line; line++ {
				empty = line
				o.inspector.skip(line)
			}
			row, previous = pad(&padded, row, width), row.Line
		}
		switch filled := filledWidth(row.Cells); {
		case row.Line < h.firstLine:
			return nil
		case mayRepeat && h.isRepeatedBy(row.Cells):
			o.inspector.skip(row.Line)
			return nil
		case !isText && h.fromFile: // a remark beside the table
			if filledWidth(row.Cells[:width]) == 0 {
				o.inspector.skip(row.Line)
				return nil
			}
		case mayWiden && width < filled && (filled <= d.width || !isText):
			h.names = numberedNames(filled)
			return errReadAgain
		case len(row.Cells) < width || filled > width:
			return raggedError(g.name, row.Line, len(row.Cells), width)
		}
		if notesEmpty && empty >= max(1, h.firstLine) {
			notesEmpty = false
			a.note("line %d is an empty row and gets no prediction, so later ones move up; write NA in one of its cells to keep it", empty)
		}
		kept, err := add(row)
		if kept {
			lastLine, lastStart = row.Line, append(lastStart[:0], row.Cells[0]...)
		}
		return err
	})
	if start := cleanText(lastStart); totalsWord.MatchString(start) {
		a.note("line %d is read as data, but starts with %s; remove it if it sums up the rows above", lastLine, quoteCell(start, o.Discreet))
	}
	return err
}

var totalsWord = regexp.MustCompile(`(?i)^((grand )?totals?|sum|average|mean|summe|gesamt|insgesamt|mittelwert|totale|totaal|somme|moyenne|suma|合計|合计):?$`)

// pad copies a sheet's row into another, with empty cells up to a width.
func pad(into, row *grid.Row, width int) *grid.Row {
	lacking := max(0, width-len(row.Cells))
	into.Line, into.Cells = row.Line, append(append(into.Cells[:0], row.Cells...), make([][]byte, lacking)...)
	into.Kinds = append(into.Kinds[:0], row.Kinds...)
	into.Kinds = append(into.Kinds, make([]grid.Kind, len(into.Cells)-len(into.Kinds))...)
	return into
}
