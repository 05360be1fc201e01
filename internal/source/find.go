package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/consort-fl/consort/internal/fault"
)

// Find returns the files that a path, URL, folder or glob names, in name order.
// If there are none, the error matches fs.ErrNotExist.
func (s *Settings) Find(ctx context.Context, path string) ([]*File, error) {
	var member string
	if match := withMember.FindStringSubmatch(path); match != nil {
		path, member = match[1], match[2]
	}
	files, err := cmp.Or(s, &Settings{}).find(ctx, path)
	for _, file := range files {
		file.Member = member
	}
	return files, err
}

// IsPipe reports whether a path names a pipe or a device, which can be read only once.
func IsPipe(path string) bool {
	if match := withMember.FindStringSubmatch(path); match != nil {
		path = match[1]
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

var withMember = regexp.MustCompile(`(?i)^(.*\.npz(?:\?[^#]*)?)#([^#/\\.]+)$`)

func (s *Settings) find(ctx context.Context, path string) ([]*File, error) {
	a, isURL := splitURL(path)
	switch {
	case !isURL:
		return expand(ctx, localTree{}, filepath.ToSlash(path))
	case a.scheme == "https" || a.scheme == "http":
		return s.findOnWeb(ctx, path)
	case a.scheme != "s3" && a.scheme != "hdfs":
		return nil, fault.Input("the scheme %s is not known; use https, s3 or hdfs, or the path of a local file", fault.Quote(a.scheme))
	case a.userinfo != "" || a.query != "":
		return nil, fault.Input("an %s URL takes no user name, key or query; put those in the storage settings or the environment", a.scheme)
	case a.scheme == "s3":
		return s.findInS3(ctx, a)
	}
	return s.findInHDFS(ctx, a)
}
