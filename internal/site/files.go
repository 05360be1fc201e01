package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/trainer"
	"github.com/consort-fl/consort/internal/wire"
)

func hasVersion(path string) bool { return strings.Contains(path, job.VersionField) }

func isVersioned(from job.Source) bool { return slices.ContainsFunc(from.Paths(), hasVersion) }

func (r *reading) locate(from job.Source) job.Source {
	return from.Map(func(path string) string {
		return strings.ReplaceAll(r.folder.resolve(path), job.VersionField, r.job.Data.Version)
	})
}

func (r *reading) alias(split data.Split) string { return fmt.Sprintf("%s's %s file", r.site, split) }

func (r *reading) isRemote() (remote bool) {
	for _, from := range r.set.sources() {
		remote = remote || slices.ContainsFunc(from.Paths(), source.IsURL)
	}
	return remote
}

// findFiles refuses a pipe, which a job could read only once.
func findFiles(ctx context.Context, storage *source.Settings, path string) ([]*source.File, error) {
	if source.IsPipe(path) {
		return nil, fault.Input("it is a pipe or a device; name a file that can be read")
	}
	return storage.Find(ctx, path)
}

// checkPath makes sure that a path of --data leads to something that a job could read.
func checkPath(ctx context.Context, config *Config, path string) error {
	if hasVersion(path) || len(config.Trainers) > 0 && (trainer.Source{Path: path}).Missing() == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() && !data.IsRecognised(ctx, path) {
		return fault.Unreadable(path, errors.New("it is a folder, and not one of images, Parquet or LibSVM files; if a Python trainer reads it, first list that under trainers in site.yaml"))
	}
	if _, err := findFiles(ctx, &config.Storage, path); err != nil {
		return fmt.Errorf("%s: %w", source.Redacted(path), err)
	}
	return nil
}

func (r *reading) checkVersion(from job.Source) error {
	if isVersioned(from) && r.job.Data.Version == "" {
		return fault.Input("the site keeps several versions of the data set %s; name one in data.version", r.job.Data.Name)
	}
	return nil
}

// shown is a path as a message may name it.
func (r *reading) shown(split data.Split, path string) string {
	if r.discreet {
		return r.alias(split)
	}
	return source.Redacted(path)
}

func anyPath(string) bool { return true }

// eachPath visits the files that the job reads under some of its paths. An error of visit is about that path.
func (r *reading) eachPath(ctx context.Context, wanted func(path string) bool, visit func([]*source.File) error) error {
	for split, from := range r.set.sources() {
		if err := r.checkVersion(from); err != nil {
			return err
		}
		for _, path := range r.locate(from).Paths() {
			if !wanted(path) {
				continue
			}
			name := r.shown(split, path)
			files, err := findFiles(ctx, r.storage, path)
			if err == nil {
				err = visit(files)
			}
			if errors.Is(err, fs.ErrNotExist) && isVersioned(from) {
				return fault.Input("%s: there is none of the version %s; export it, or change data.version", name, fault.Quote(r.job.Data.Version))
			} else if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// fingerprint changes only if the rows may have. It never leaves the site.
func (r *reading) fingerprint(ctx context.Context) (string, error) {
	parts := []any{r.set.Mapping, r.set.Part, r.set.Train != nil, r.set.Validation != nil, r.set.Test != nil}
	err := r.eachPath(ctx, anyPath, func(files []*source.File) error {
		fingerprint, err := source.Fingerprint(ctx, files)
		parts = append(parts, fingerprint+files[0].Member)
		return err
	})
	content, _ := json.Marshal(parts) // text cannot fail
	return wire.Hash(content), err
}
