package data

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Inspection is how a source is read when no job says anything about it.
type Inspection struct {
	Format       string `json:"format"`
	Files        int    `json:"files"`
	Compression  string `json:"compression,omitempty"`
	Encoding     string `json:"encoding,omitempty"`
	Separator    string `json:"separator,omitempty"`
	Sheet        string `json:"sheet,omitempty"`
	Header       bool   `json:"header"`                // the file names its columns
	HeaderLine   int    `json:"header_line,omitempty"` // in a text or a sheet
	Skipped      int    `json:"skipped"`               // lines that are no rows: titles, empty ones and repeated headers
	SkippedLines []int  `json:"skipped_lines"`         // the first of those

	Rows    int             `json:"rows"`
	Image   []int           `json:"image,omitempty"`
	Width   uint32          `json:"width,omitempty"` // the highest index of sparse rows
	Columns []ColumnProfile `json:"columns"`         // see FixesLabel

	// FixesLabel says that the source fixes its label, as images and sparse rows do. That is then the last of the Columns.
	FixesLabel bool `json:"-"`
	// AreFiles says that each row is a file of its own, so that images may differ in size.
	AreFiles bool `json:"-"`
	// NoLabels is why such a source was read without its labels.
	NoLabels error `json:"-"`

	Warnings []string `json:"warnings"`
	Problems []string `json:"problems"` // faults of the file, that would stop a job which uses the column
}

// Inspect reads a source as a job would, but goes on past the faults of single columns.
func Inspect(ctx context.Context, from job.Source, reading job.Reading) (*Inspection, error) {
	in := &inspector{problems: map[int]error{}}
	o := Options{Reading: reading, Streamed: true, inspector: in}
	f, err := find(ctx, from, &o)
	if err != nil {
		return nil, err
	}
	var t *Table
	o.NoFeatures = f.format == imagesFormat // they are checked and not kept, and may have any sizes
	if f.format == job.LibSVM || f.format == imagesFormat || f.format == npzFormat || f.labels != nil {
		t, err = f.read(new(o))
		in.found.NoLabels = err
	}
	if o.Unlabelled = true; t == nil && (err == nil || f.format != job.LibSVM && f.labels == nil) {
		t, err = f.read(&o)
	}
	if err != nil {
		return nil, err
	}
	found := &in.found
	found.Format, found.Files, found.Header, found.Rows, found.Image = f.format, len(f.inputs), t.Headed, t.Len+t.Blank, t.imageShape()
	if found.Warnings, found.Problems, found.Columns = append([]string{}, t.Notes...), []string{}, []ColumnProfile{}; t.Sparse != nil {
		found.Width = t.Sparse.Width
	}
	found.SkippedLines, found.AreFiles = append([]int{}, found.SkippedLines...), f.format == imagesFormat
	in.profile(t)
	if len(f.inputs) == 1 {
		err = found.describeBytes(f.inputs[0], f.format == delimitedFormat || f.format == jsonlFormat)
	}
	return found, err
}

func (found *Inspection) describeBytes(in *input, isText bool) error {
	defer in.close()
	content, err := in.open()
	if err != nil {
		return err
	}
	if found.Compression = in.reader.archive; !isText {
		return nil
	}
	head, _ := content.Peek(4) // the file has been read once
	switch order, isUTF16 := utf16Order(head); {
	case isUTF16:
		found.Encoding = map[unicode.Endianness]string{unicode.LittleEndian: "UTF-16LE", unicode.BigEndian: "UTF-16BE"}[order]
	case bytes.HasPrefix(head, []byte("\ufeff")):
		found.Encoding = "UTF-8 with a byte-order mark"
	case isUTF8(content):
		found.Encoding = "UTF-8"
	default:
		found.Encoding = "Windows-1252"
	}
	return nil
}

func isUTF8(content *bufio.Reader) bool {
	for {
		text, err := content.Peek(content.Size())
		whole := len(text)
		for err == nil && whole > len(text)-utf8.UTFMax { // the last character may go on
			if whole--; utf8.RuneStart(text[whole]) {
				break
			}
		}
		if valid := utf8.Valid(text[:whole]); !valid || err != nil {
			return valid
		}
		_, _ = content.Discard(whole) // it is there
	}
}

// inspector watches a table being read. A nil one does nothing.
type inspector struct {
	found    Inspection
	problems map[int]error // by position; they outlast a pass
	columns  []*watched
	nested   []bool
	sample   []sampleRow
}

// begin starts a pass over the rows.
func (in *inspector) begin(g *gridReading) {
	if in == nil {
		return
	}
	in.found = Inspection{}
	if sheet, ok := g.rows.(interface{ Sheet() string }); ok {
		in.found.Sheet = sheet.Sheet()
	}
	if text, ok := g.rows.(*delimited); ok {
		in.found.Separator, text.skipped = string(text.separator), func(line int) {
			if line >= g.heading.firstLine {
				in.skip(line)
			}
		}
	}
	if g.dialect != nil {
		in.sample = g.dialect.rows
	}
	if g.dialect != nil && g.heading.fromFile {
		in.found.HeaderLine = g.heading.firstLine - 1
	}
	for line := 1; line < cmp.Or(in.found.HeaderLine, g.heading.firstLine); line++ {
		in.skip(line)
	}
}

func (in *inspector) skip(line int) {
	const mostListed = 100
	if in == nil {
		return
	}
	if in.found.Skipped++; in.found.Skipped <= mostListed {
		in.found.SkippedLines = append(in.found.SkippedLines, line)
	}
}

// watch follows an assembler's columns. One that has had a problem is numbers at heart, and is shown so.
func (in *inspector) watch(a *assembler) {
	if in == nil {
		return
	}
	in.columns, in.nested = nil, a.nested
	for _, b := range a.features {
		w := &watched{columnBuilder: b, mark: a.notations[b.at].mark, isWhole: true, seen: map[float64]bool{}}
		w.isPadded = slices.ContainsFunc(in.sample, func(row sampleRow) bool { return b.at < len(row.cells) && padded.MatchString(row.cells[b.at]) })
		if b.watch, in.columns = w, append(in.columns, w); in.problems[b.at] != nil {
			b.declare(false)
		}
	}
}

// takes reports whether reading goes on after a column's error, with the cell as a missing one.
func (in *inspector) takes(b *columnBuilder, err error) bool {
	if in == nil || !errors.Is(err, fault.ErrInput) {
		return false
	}
	if in.problems[b.at] == nil {
		in.problems[b.at] = err
	}
	return true
}

func (in *inspector) mustReadAgain(b *columnBuilder) bool {
	return in != nil && !b.declared && in.problems[b.at] != nil
}

func (in *inspector) profile(t *Table) {
	found := &in.found
	for i, w := range in.columns {
		profile := ColumnProfile{Name: w.Name, Type: nestedType, Doubt: Unreadable}
		if !in.nested[w.at] {
			profile = w.profile(t.Columns[i], t.Len)
			profile.Doubt = w.doubt(&profile, t.Len)
		}
		err := in.problems[w.at]
		if _, needsSetting := errors.AsType[unsettled](err); needsSetting {
			found.Warnings, profile.Doubt = append(found.Warnings, err.Error()), Unreadable
		} else if err != nil {
			found.Problems, profile.Doubt = append(found.Problems, err.Error()), Unreadable
		} else if profile.Doubt != "" && profile.Doubt != Unreadable {
			found.Warnings = append(found.Warnings, "column "+fault.Quote(w.Name)+" "+string(profile.Doubt))
		}
		found.Columns = append(found.Columns, profile)
	}
	if label := t.Label; label != nil {
		found.FixesLabel = true
		profile := ColumnProfile{Name: label.Name, Type: numberType, Missing: t.Blank}
		if label.Classes != nil && (label.Numbers == nil || len(label.Classes.Values) <= manyValues) {
			profile.Type = categoryType
			profile.addTop(label.Classes.Values, t.All().labelRows())
		} else if len(label.Numbers) > 0 {
			profile.Min, profile.Max = new(slices.Min(label.Numbers)), new(slices.Max(label.Numbers))
		}
		found.Columns = append(found.Columns, profile)
	}
}
