package stream

import (
	"fmt"
	"os"
	"runtime"

	"github.com/consort-fl/consort/internal/data/libsvm"
	"github.com/consort-fl/consort/internal/tensor"
)

// Spool keeps blocks that have no text of their own: the first few in memory, and the rest in a temporary file. The zero value is empty.
type Spool struct {
	file *os.File
	held int
	end  int64
}

func (s *Spool) keep(b *block, rows *libsvm.Rows) (err error) {
	if s.held += b.size; s.held <= mostHeld {
		b.held = rows.Clone()
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "consort-rows-"); err != nil {
			return scratchError(err)
		}
		_ = os.Remove(s.file.Name()) // where the system allows it, so that a kill leaves nothing behind
		runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, s.file)
	}
	b.spool, b.from = s, s.end
	for _, part := range bytesOf(rows) {
		if _, err := s.file.Write(part); err != nil {
			return scratchError(err)
		}
		s.end += int64(len(part))
	}
	b.to = s.end
	return nil
}

func (s *Spool) read(b *block, rows *libsvm.Rows) error {
	defer runtime.KeepAlive(s)
	const rowBytes, wordBytes = 8 + 4, 4
	indices := b.size - b.rows
	values := (int(b.to-b.from)-rowBytes*b.rows)/wordBytes - indices
	*rows = libsvm.Rows{Labels: tensor.Sized(rows.Labels, b.rows), Ends: tensor.Sized(rows.Ends, b.rows), Indices: tensor.Sized(rows.Indices, indices), Values: tensor.Sized(rows.Values, values)}
	at := b.from
	for _, part := range bytesOf(rows) {
		if _, err := s.file.ReadAt(part, at); err != nil {
			return scratchError(err)
		}
		at += int64(len(part))
	}
	return nil
}

func scratchError(err error) error {
	return fmt.Errorf("the rows that are dealt out do not fit in a temporary file (%w); free space, or set TMPDIR", err)
}
