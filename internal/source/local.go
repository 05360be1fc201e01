package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/consort-fl/consort/internal/fault"
)

type localTree struct{}

func (localTree) stat(ctx context.Context, name string) (*File, error) {
	path := filepath.FromSlash(name)
	info, err := os.Stat(path)
	switch {
	case err != nil && IsGlob(name) && !errors.Is(err, fs.ErrPermission):
		return nil, errMissing // Windows calls such a name invalid
	case err != nil:
		return nil, unreadable(err)
	case info.IsDir():
		return nil, nil
	case !info.Mode().IsRegular():
		return readPipe(ctx, path)
	}
	return localFile(path, info), nil
}

func (localTree) list(_ context.Context, folder string, p pattern, visit func(entry) error) error {
	children, err := os.ReadDir(cmp.Or(folder, "."))
	if err != nil {
		return unreadable(err)
	}
	for _, child := range children {
		if !p.matches(child.Name()) {
			continue
		}
		e := entry{name: folder + child.Name()}
		info, err := os.Stat(e.name)
		switch {
		case err != nil:
			return fault.Input("one of its files cannot be read (%v); look for a broken link, and check the permissions", withoutPath(err))
		case info.Mode().IsRegular():
			e.file = localFile(filepath.FromSlash(e.name), info)
		case info.IsDir():
			e.info = info
		default:
			continue
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

func infoVersion(info fs.FileInfo) string { return version(info.Size(), info.ModTime().UnixNano()) }

func localFile(path string, info fs.FileInfo) *File {
	found := infoVersion(info)
	return &File{Name: path, Size: info.Size(), Version: found, open: func(_ context.Context, offset, end int64) (io.ReadCloser, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, unreadable(err)
		}
		if info, err := file.Stat(); err != nil || infoVersion(info) != found {
			file.Close()
			return nil, errChanged
		}
		return body{io.NewSectionReader(file, offset, end-offset), file.Close, unreadable}, nil
	}}
}

// readPipe keeps a pipe's content, since it cannot be read twice.
func readPipe(ctx context.Context, path string) (*File, error) {
	var file *File
	done := make(chan error, 1)
	go func() { // opening a pipe waits for a writer, and cannot be interrupted
		pipe, err := os.Open(path)
		if err != nil {
			done <- unreadable(err)
			return
		}
		defer pipe.Close()
		defer context.AfterFunc(ctx, func() { pipe.Close() })()
		file, err = keepPipe(path, body{pipe, pipe.Close, unreadable})
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// keepPipe moves from memory to a temporary file, which goes with the last reference to it.
func keepPipe(name string, pipe io.Reader) (*File, error) {
	const most = 1 << 40
	start, err := io.ReadAll(io.LimitReader(pipe, limits.pipeBytes+1))
	if err != nil || int64(len(start)) <= limits.pipeBytes {
		return Memory(name, start), err
	}
	content, size, err := Spool(io.MultiReader(bytes.NewReader(start), pipe), most)
	return &File{Name: name, Size: size, Version: version(size, "pipe"), open: func(_ context.Context, offset, _ int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(content, offset, size-offset)), nil
	}}, err
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return errMissing
	}
	return fault.Input("%w; name a file that can be read", withoutPath(err))
}
