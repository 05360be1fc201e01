package cli

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/consort-fl/consort/internal/fault"
)

// table lines up text: the first column to the left, and the others to the right.
type table struct {
	indent string
	rows   [][]string
	words  bool // all columns are to the left
}

func wordTable(first ...string) *table {
	t := &table{words: true}
	t.add(first...)
	return t
}

// addWrapped adds a label and a list, on as many rows as that takes.
func (t *table) addWrapped(label string, items []string) {
	const width = 90
	line := ""
	for _, item := range items {
		if line != "" && runewidth.StringWidth(line+item) > width {
			t.add(label, strings.TrimSpace(line))
			label, line = "", ""
		}
		line += fault.Printable(item) + ", "
	}
	t.add(label, strings.TrimSuffix(line, ", "))
}

// orElse returns write or, for a table that has only its header, what writes a line instead.
func (t *table) orElse(line string) func(io.Writer) error {
	if len(t.rows) > 1 {
		return t.write
	}
	return func(w io.Writer) error {
		_, err := fmt.Fprintln(w, line)
		return err
	}
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = fault.Printable(cell)
	}
	t.rows = append(t.rows, cells)
}

func (t *table) write(w io.Writer) error {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	fill := runewidth.FillLeft
	if t.words {
		fill = runewidth.FillRight
	}
	var text strings.Builder
	for _, row := range t.rows {
		cells := []string{runewidth.FillRight(row[0], widths[0])}
		for i, cell := range row[1:] {
			cells = append(cells, fill(cell, widths[i+1]))
		}
		fmt.Fprintln(&text, t.indent+strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// number shows a metric with about four significant digits.
func number(value float64) string {
	switch size := math.Abs(value); {
	case size >= 1e9 || size < 1e-3 && size != 0:
		return strconv.FormatFloat(value, 'e', 2, 64)
	case size >= 1000:
		return strconv.FormatFloat(value, 'f', 0, 64)
	case size >= 10:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'f', 4, 64)
}

func count(n int64) string { return strconv.FormatInt(n, 10) }

func byteSize(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprint(bytes, " B")
	}
	size, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB"}
	for size >= 1000 && len(units) > 1 {
		size, units = size/1000, units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

// shellWord quotes a path so that a suggested command can be pasted.
func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=+") == "" {
		return word
	}
	return fault.Printable("'" + strings.ReplaceAll(word, "'", `'\''`) + "'")
}
