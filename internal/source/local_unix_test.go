//go:build unix

package source

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestPipe(t *testing.T) {
	pipe := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "private")
		must(t, syscall.Mkfifo(path, 0o600))
		go func() { _ = os.WriteFile(path, content, 0o600) }()
		return path
	}
	set(t, &limits.pipeBytes, 2000)
	path := pipe(noise(2000))
	if wantRanges(t, findOne(t, nil, path), noise(2000)); !IsPipe(path) || IsPipe(t.TempDir()) {
		t.Error("not a pipe")
	}
	wantRanges(t, findOne(t, nil, pipe(noise(5000))), noise(5000)) // past what stays in memory
}

func TestBrokenLinkInFolderIsNotSkipped(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "")
	must(t, os.Symlink("gone", filepath.Join(dir, "private")))
	wantError(t, findError(t, nil, dir), true, "broken link")
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	write(t, elsewhere, "a.png", "a")
	must(t, os.Symlink(elsewhere, filepath.Join(dir, "cat")))
	if file := findOne(t, nil, dir); file.Within != "cat/a.png" {
		t.Error(file.Within)
	}
	must(t, os.Symlink(dir, filepath.Join(elsewhere, "back")))
	wantError(t, findError(t, nil, dir), true, "leads back")
}
