// Package stream reads sparse rows again and again without holding them. A first
// pass cuts them into blocks, which are then read as they are needed.
package stream

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/consort-fl/consort/internal/data/libsvm"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/tensor"
)

// Sizes, in indices and labels. A block ends by its content, not its spelling,
// so that a file gives the same blocks however it is saved.
var (
	blockSize = 1 << 15
	mostHeld  = 1 << 23 // of one source: a small one is parsed only once
)

// Text is one file.
type Text struct {
	Name  string
	Rules libsvm.Rules
	Seeks bool // else only reading on is cheap
	// Open reads from an offset, and a length of -1 is to the end. Its errors name the file.
	Open func(ctx context.Context, offset, length int64) (io.ReadCloser, error)
}

// block is some consecutive rows. They are held, or else in a spool, or else only in their texts.
type block struct {
	rows, size int
	labels     []stratum // none if they are a quantity
	hash       uint64

	held     *libsvm.Rows
	spool    *Spool
	from, to int64  // in the spool
	spans    []span // more than one where a file ends within the block
}

// span is some whole lines of a text.
type span struct {
	text           *Text
	from, to, line int64
}

func (b *block) seeks() bool { return b.held != nil || b.spool != nil || b.textsSeek() }

func (b *block) textsSeek() bool {
	return !slices.ContainsFunc(b.spans, func(s span) bool { return !s.text.Seeks })
}

// follows reports whether the block is best read straight after another.
func (b *block) follows(last *block) bool {
	return !b.seeks() && !last.seeks() && b.spans[0].text == last.spans[0].text
}

func sizeOf(rows *libsvm.Rows) int { return len(rows.Indices) + rows.Len() }

func bytesOf(rows *libsvm.Rows) [][]byte {
	return [][]byte{tensor.Bytes(rows.Labels), tensor.Bytes(rows.Ends), tensor.Bytes(rows.Indices), tensor.Bytes(rows.Values)}
}

func hashOf(rows *libsvm.Rows) (hash uint64) {
	rows.DropOnes()
	for _, part := range bytesOf(rows) {
		hash = 31*hash + xxhash.Sum64(part)
	}
	return hash
}

// loader reads blocks, one at a time.
type loader struct {
	parser libsvm.Parser
	buffer []byte

	// A text that cannot seek stays open from one block to the next.
	text   *Text
	reader io.ReadCloser
	offset int64
}

// load returns a block's rows, which must not be written to. They may lie in spare.
func (l *loader) load(ctx context.Context, b *block, spare *libsvm.Rows) (*libsvm.Rows, error) {
	switch {
	case b.held != nil:
		return b.held, ctx.Err()
	case b.spool != nil:
		return spare, errors.Join(ctx.Err(), b.spool.read(b, spare))
	}
	for i, s := range b.spans {
		if err := l.fetch(ctx, s); err != nil {
			l.close()
			return nil, err
		}
		if l.parser.Rules = s.text.Rules; l.parser.Parse(l.buffer, s.line) != nil {
			return nil, changed(s.text.Name)
		}
		if i == 0 {
			*spare, l.parser.Rows = l.parser.Rows, *spare
			continue
		}
		for row := range l.parser.Len() {
			spare.Append(&l.parser.Rows, row)
		}
	}
	if hashOf(spare) == b.hash {
		return spare, nil
	} else if len(b.spans) > 1 {
		return nil, changed(b.spans[0].text.Name + " or a file after it")
	}
	return nil, changed(b.spans[0].text.Name)
}

func changed(name string) error {
	return fault.Input("%s: it has changed since the job began; restore it and resume the job, or start it anew", name)
}

func (l *loader) fetch(ctx context.Context, s span) (err error) {
	if s.text != l.text || s.from < l.offset {
		l.close()
		length := int64(-1)
		if s.text.Seeks {
			l.offset, length = s.from, s.to-s.from
		}
		if l.reader, err = s.text.Open(ctx, l.offset, length); err != nil {
			return err
		}
		l.text = s.text
	}
	if s.text.Seeks {
		defer l.close()
	}
	l.buffer = slices.Grow(l.buffer[:0], int(s.to-s.from)+1)[:s.to-s.from]
	if _, err = io.CopyN(io.Discard, l.reader, s.from-l.offset); err == nil {
		_, err = io.ReadFull(l.reader, l.buffer)
	}
	if l.offset, l.buffer = s.to, append(l.buffer, '\n'); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return changed(s.text.Name)
	}
	return err
}

func (l *loader) close() {
	if l.text != nil {
		_ = l.reader.Close() // it was only read
	}
	l.text, l.reader, l.offset = nil, nil, 0
}
