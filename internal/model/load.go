package model

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
)

// PathIn returns the path of a run folder's model, and any other path as it is.
func PathIn(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, FileName)
	}
	return path
}

// Load reads a model file, the one in a run folder, or one at a URL.
func Load(ctx context.Context, path string) (*Model, error) {
	m, _, err := load(ctx, path, Parse)
	return m, err
}

// LoadFrom is Load for the model that a job starts from. It also returns the file's content.
func LoadFrom(ctx context.Context, j *job.Job) (*Model, []byte, error) {
	return load(ctx, j.Model.From, func(content []byte) (*Model, error) { return ParseFor(j, content) })
}

func load(ctx context.Context, path string, parse func([]byte) (*Model, error)) (*Model, []byte, error) {
	name := source.Redacted(PathIn(path))
	content, err := download(ctx, PathIn(path))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	m, err := parse(content)
	if err != nil && !errors.Is(err, fault.ErrInput) {
		err = fmt.Errorf("cannot be read as a model: %w; use the %s of a finished run, or copy it again", err, FileName)
	}
	if err != nil {
		return nil, nil, fault.Input("%s: %w", name, err)
	}
	return m, content, nil
}

func download(ctx context.Context, path string) ([]byte, error) {
	tooLarge := fault.Input("not a model, which is one file of at most %d GB; check the path", MaxFileBytes>>30)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, tooLarge
	}
	files, err := (*source.Settings)(nil).Find(ctx, path)
	if err != nil {
		return nil, err
	} else if len(files) > 1 || files[0].Size > MaxFileBytes {
		return nil, tooLarge
	}
	file, err := files[0].Open(ctx, 0, -1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()                          // it was only read
	unpacked, _, err := source.Decompress(bufio.NewReader(file)) // a web server may have compressed it
	if err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, max(0, files[0].Size)+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(unpacked, MaxFileBytes+1))
	if content.Len() > MaxFileBytes {
		err = tooLarge
	}
	return content.Bytes(), errors.Join(err, unpacked.Close())
}
