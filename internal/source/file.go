// Package source finds and reads data files: local, or at an https, s3 or hdfs URL, plain or compressed.
//
// Its errors may be sent to another organisation, so they hold no path, host,
// user name or credential. The caller puts a name in front.
package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"runtime"

	"github.com/cespare/xxhash/v2"

	"github.com/consort-fl/consort/internal/parallel"
)

// File is one version of a file. It holds no open handle, and is safe for concurrent use.
type File struct {
	Name    string // without credentials
	Size    int64  // -1 if the server does not say
	Version string // the size, and the ETag or the time of modification
	Within  string // its path, with slashes, below the folder or the fixed start of the glob that led to it
	Member  string // what follows # in the path of an .npz

	open       opener
	remote     bool
	sequential bool
}

// opener starts a read from offset up to end, or of all the rest if end is -1.
// What it returns may hold more than that, or less.
type opener func(ctx context.Context, offset, end int64) (io.ReadCloser, error)

func version(size int64, stamp any) string { return fmt.Sprintf("%d %v", size, stamp) }

// Memory returns a file that holds content.
func Memory(name string, content []byte) *File {
	size := int64(len(content))
	return &File{Name: name, Size: size, Version: version(size, "memory"), open: func(_ context.Context, offset, _ int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content[offset:])), nil
	}}
}

// Seekable reports whether a read can start anywhere without fetching what comes before.
func (f *File) Seekable() bool { return !f.sequential }

// Open reads length bytes from offset, or to the end if length is negative or the file ends sooner.
// It fails if the file is no longer the version that Find saw. Read returns io.EOF only after all those bytes.
func (f *File) Open(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 {
		return nil, fmt.Errorf("cannot read from offset %d", offset)
	}
	r := &reader{ctx: ctx, file: f, offset: offset, end: f.Size}
	if length >= 0 && (f.Size < 0 || length < f.Size-offset) {
		r.end = offset + length
	}
	if f.remote {
		r.retries.patience = limits.withoutProgress
	}
	if err := r.retries.do(ctx, r.connect); err != nil {
		return nil, err
	}
	return r, nil
}

// Fingerprint changes if the content may have. It is the SHA-256 of a local file, or the xxHash of one so
// large that the first would take longer than training on it. For a remote one it is made from Version, without downloading it.
func (f *File) Fingerprint(ctx context.Context) (string, error) {
	const large = 256 << 20
	name, hash := "", sha256.New()
	if f.remote {
		hash.Write([]byte(f.Version))
		return "version-" + hex.EncodeToString(hash.Sum(nil)[:16]), nil
	}
	if f.Size > large {
		name, hash = "xxh64-", xxhash.New()
	}
	content, err := f.Open(ctx, 0, -1)
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	if _, err := io.Copy(hash, content); err != nil {
		return "", err
	}
	return name + hex.EncodeToString(hash.Sum(nil)), nil
}

// Fingerprint is one for all that Find gave for a path. In a folder the names count too, since they may be classes or columns.
func Fingerprint(ctx context.Context, files []*File) (string, error) {
	if len(files) == 1 && files[0].Within == "" {
		return files[0].Fingerprint(ctx)
	}
	prints, errs := make([]string, len(files)), make([]error, len(files))
	parallel.For(runtime.GOMAXPROCS(0), len(files), func(_, i int) { prints[i], errs[i] = files[i].Fingerprint(ctx) })
	hash := sha256.New()
	for i, file := range files {
		hash.Write([]byte(file.Within + "\x00" + prints[i] + "\n"))
	}
	return "files-" + hex.EncodeToString(hash.Sum(nil)), cmp.Or(errs...)
}
