package data

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/consort-fl/consort/internal/data/grid"
	"github.com/consort-fl/consort/internal/data/grid/jsonl"
	"github.com/consort-fl/consort/internal/data/grid/parquet"
	"github.com/consort-fl/consort/internal/data/grid/xlsx"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/source"
)

const (
	parquetFormat = "parquet"
	xlsxFormat    = "xlsx"
	jsonlFormat   = "jsonl"
)

// maxSpoolBytes bounds the temporary copy of a file that cannot be read in any order where it is.
const maxSpoolBytes = 16 << 30

var gridLimits = grid.Limits{Columns: MaxColumns, RowBytes: MaxRecordBytes}

// gridFormat names the format of a table that is not delimited text, by the start of its decompressed content, or returns "".
func gridFormat(head []byte) string {
	switch {
	case parquet.Recognise(head):
		return parquetFormat
	case xlsx.Recognise(head):
		return xlsxFormat
	case jsonl.Recognise(headText(head)):
		return jsonlFormat
	}
	return ""
}

// openGrid opens the files of a format that gridFormat has named.
func (f *found) openGrid(o *Options) (grid.Reader, error) {
	in := f.inputs[0]
	switch f.format {
	case parquetFormat:
		return f.openParquet()
	case jsonlFormat:
		return jsonl.Open(jsonl.Text{Name: in.name, Open: in.openText, Close: in.close}, nameKey, gridLimits)
	}
	file, err := in.openAnywhere()
	if err != nil {
		return nil, err
	}
	return xlsx.Open(file, xlsx.Choice{Sheet: o.Sheet, Key: nameKey, Discreet: o.Discreet}, gridLimits)
}

func (f *found) openParquet() (grid.Reader, error) {
	if _, err := os.Stat(filepath.Join(f.root, "_delta_log")); err == nil && f.root != "" {
		return nil, fault.Input("%s: this is a Delta table, whose parts also hold rows that were changed or deleted; export it as plain Parquet", f.name)
	}
	parts := make([]parquet.Part, len(f.inputs))
	for i, in := range f.inputs {
		parts[i].Open = in.openAnywhere
		if f.root != "" || len(f.inputs) > 1 { // the root of a glob may be the working folder
			parts[i].Folders = strings.Split(path.Dir(filepath.ToSlash(strings.TrimPrefix(in.file.Name, f.root))), "/")
		}
	}
	return parquet.Open(parts, gridLimits)
}

// openAnywhere returns the decompressed content, to be read in any order.
func (s *input) openAnywhere() (*grid.File, error) {
	content, err := s.unpack(s.ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // it was only read
	anywhere, size := s.file.Anywhere(s.ctx), s.file.Size
	if content.archive != "" || !s.file.Seekable() || size < 0 {
		if anywhere, size, err = source.Spool(content, maxSpoolBytes); err != nil {
			return nil, s.explain(err)
		}
	}
	return &grid.File{Name: s.name, Size: size, Content: namedAnywhere{anywhere, s}}, nil
}

// namedAnywhere names the file in its errors.
type namedAnywhere struct {
	source.Anywhere
	of *input
}

func (n namedAnywhere) ReadAt(p []byte, offset int64) (int, error) {
	read, err := n.Anywhere.ReadAt(p, offset)
	return read, n.of.explain(err)
}
