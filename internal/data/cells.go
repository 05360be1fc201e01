package data

import "strings"

// FromCells makes a table of rows that a program holds as text. Its messages count rows from 1.
// The options must hold a schema, which fixes every column's type.
func FromCells(name string, columns []string, rows [][]string, o Options) (*Table, error) {
	a, err := newAssembler(name, heading{names: columns, fromFile: true}, point, &o, map[int]bool{})
	if err != nil {
		return nil, err
	}
	cells := make([][]byte, len(columns))
	for i, row := range rows {
		if len(row) != len(columns) {
			return nil, raggedError(name, i+1, len(row), len(columns))
		}
		for c, cell := range row {
			cells[c] = append(cells[c][:0], strings.TrimSpace(cell)...)
		}
		if _, err := a.add(cells, i+1); err != nil {
			return nil, err
		}
	}
	return a.finish()
}
