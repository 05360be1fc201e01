package source

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocalGlobs(t *testing.T) {
	dir := t.TempDir()
	checkGlobs(t, filepath.ToSlash(dir), func(name string) { write(t, dir, name, name) })
	t.Chdir(filepath.Join(dir, "private", "a-b"))
	for _, name := range []string{"p*", ".", "../a-?/*"} {
		wantContent(t, findOne(t, nil, name), 0, -1, []byte("private/a-b/part-0"))
	}
	wantMissing(t, findError(t, nil, ""))
}

func TestLocalAndMemoryRanges(t *testing.T) {
	content := noise(5000)
	for _, file := range []*File{Memory("m", content), findOne(t, nil, write(t, t.TempDir(), "f", string(content)))} {
		wantRanges(t, file, content)
		wantContent(t, file, 9000, 1<<63-1, nil)
		if !file.Seekable() || file.Size != 5000 {
			t.Errorf("%+v", file)
		}
	}
}

func TestLocalFingerprintIsSHA256(t *testing.T) {
	got, err := findOne(t, nil, write(t, t.TempDir(), "f", "abc")).Fingerprint(t.Context())
	if got != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Error(got, err)
	}
}

func TestLocalFileThatShrinksIsNotShort(t *testing.T) {
	path := write(t, t.TempDir(), "private", "0123456789")
	file := findOne(t, nil, path)
	r, err := file.Open(t.Context(), 0, -1)
	must(t, err)
	must(t, os.Truncate(path, 4))
	_, err = io.ReadAll(r)
	must(t, r.Close())
	wantError(t, err, true, "changed")
	wantError(t, readError(t, file), true, "changed")
	must(t, os.Remove(path))
	wantMissing(t, readError(t, file))
}

func TestLocalReadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := Memory("m", noise(9)).Open(ctx, 0, -1)
	must(t, err)
	cancel()
	if _, err := io.ReadAll(r); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestFolderFingerprintHasNamesButNotItsPlace(t *testing.T) {
	of := func(name, content string) string {
		dir := t.TempDir()
		write(t, dir, name, content)
		fingerprint, err := Fingerprint(t.Context(), []*File{findOne(t, nil, dir)})
		must(t, err)
		return fingerprint
	}
	first := of("cat/1.png", "a")
	if of("cat/1.png", "a") != first || of("dog/1.png", "a") == first || of("cat/2.png", "a") == first || of("cat/1.png", "b") == first {
		t.Error("the fingerprint does not follow the names and the content")
	}
}

func TestDeepFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, strings.Repeat("d/", mostDepth+1)+"f", "")
	wantError(t, findError(t, nil, dir), true, "16 deep")
}
