package data

import (
	"cmp"
	"strings"

	"github.com/consort-fl/consort/internal/data/grid"
)

// FromCells makes a table of rows that a program holds as text. Its messages count rows from 1.
func FromCells(name string, columns []string, rows [][]string, o Options) (table *Table, err error) {
	o.Batch, o.Decimal = 0, cmp.Or(o.Decimal, "point") // a program writes its numbers so
	err = readGrid(name, &heldRows{name, append([]string{}, columns...), rows}, true, &o, func(t *Table) error {
		table = t
		return nil
	})
	return table, err
}

type heldRows struct {
	name    string
	columns []string
	rows    [][]string
}

func (h *heldRows) Names() []string { return h.columns }
func (*heldRows) Close() error      { return nil }

func (h *heldRows) Each(_ []bool, visit func(*grid.Row) error) error {
	row := &grid.Row{Cells: make([][]byte, len(h.columns))}
	for i, cells := range h.rows {
		if row.Line = i + 1; len(cells) != len(h.columns) {
			return raggedError(h.name, row.Line, len(cells), len(h.columns))
		}
		for c, cell := range cells {
			row.Cells[c] = append(row.Cells[c][:0], strings.TrimSpace(cell)...)
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}
