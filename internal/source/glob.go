package source

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
)

// tree is storage that has folders. Slashes separate its names, and a folder's name is empty or ends in one.
type tree interface {
	// stat returns the file of that name, or nil for a folder.
	stat(ctx context.Context, name string) (*File, error)
	// list visits what a folder holds that matches.
	list(ctx context.Context, folder string, p pattern, visit func(entry) error) error
}

type entry struct {
	name string      // in full
	file *File       // nil for a folder
	info fs.FileInfo // of a local folder
}

const wildcards = "*?["

// IsGlob reports whether a path has wildcards.
func IsGlob(name string) bool { return strings.ContainsAny(name, wildcards) }

// pattern is one level of a glob.
type pattern string

func parsePattern(text string) (pattern, error) {
	text = strings.ReplaceAll(text, "[!", "[^") // as in a shell
	if _, err := path.Match(text, ""); err != nil {
		return "", fault.Input("%w (nor is it a valid glob; write [[] for a bracket)", errMissing)
	}
	return pattern(text), nil
}

func (p pattern) matches(name string) bool {
	matched, _ := path.Match(string(p), name)
	return matched && !isClutter(name)
}

// prefix is what every match starts with.
func (p pattern) prefix() string { return before(string(p), wildcards+`\`) }

// expand returns the file of that name, or those in that folder and below, or those that match it as a glob.
func expand(ctx context.Context, t tree, name string) ([]*File, error) {
	file, err := t.stat(ctx, name)
	switch {
	case file != nil:
		return []*File{file}, nil
	case err != nil && (!errors.Is(err, fs.ErrNotExist) || !IsGlob(name)):
		return nil, err
	}
	var found listed
	root, folders := asFolder(name), []entry{{name: name}}
	if err != nil {
		root, _ = path.Split(before(name, wildcards))
		if strings.HasSuffix(name, "/") {
			folders, err = glob(ctx, t, strings.TrimRight(name, "/"), true)
		} else {
			folders = nil
			found.entries, err = glob(ctx, t, name, false)
		}
	}
	for i := 0; err == nil && i < len(folders); i++ {
		err = found.walk(ctx, t, folders[i], nil, false)
	}
	if err != nil {
		return nil, err
	}
	if len(found.entries) == 0 {
		return nil, errNoMatch
	}
	files := make([]*File, len(found.entries))
	for i, e := range found.entries {
		files[i], e.file.Within = e.file, strings.TrimPrefix(e.name, root)
	}
	slices.SortFunc(files, func(a, b *File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

func asFolder(name string) string {
	if name == "" || strings.HasSuffix(name, "/") {
		return name
	}
	return name + "/"
}

// glob returns the files, or else the folders, that match a name.
func glob(ctx context.Context, t tree, name string, wantFolders bool) ([]entry, error) {
	parent, last := path.Split(name)
	folders := []entry{{name: parent}}
	if IsGlob(parent) {
		_, err := t.stat(ctx, parent)
		if errors.Is(err, fs.ErrNotExist) {
			folders, err = glob(ctx, t, strings.TrimRight(parent, "/"), true)
		}
		if err != nil {
			return nil, err
		}
	}
	return collect(ctx, t, folders, last, wantFolders)
}

// collect goes one level down from each folder.
func collect(ctx context.Context, t tree, folders []entry, level string, wantFolders bool) ([]entry, error) {
	p, err := parsePattern(level)
	if err != nil {
		return nil, err
	}
	var found listed
	visit := func(e entry) error {
		if isFolder := e.file == nil; isFolder != wantFolders || IsGlob(level) && isMarked(e.name) && !HasImageName(e.name) {
			return ctx.Err()
		}
		found.entries = append(found.entries, e)
		return found.count(ctx)
	}
	for _, folder := range folders {
		if name := asFolder(folder.name); IsGlob(level) {
			err = t.list(ctx, name, p, visit)
		} else {
			var file *File
			if file, err = t.stat(ctx, name+level); err == nil {
				err = visit(entry{name: name + level, file: file})
			}
		}
		if err != nil && (len(folders) == 1 || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	return found.entries, nil
}
