package sim

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/strategy"
)

// inputs is what a run must find unchanged in order to be resumed.
type inputs struct {
	Format int               `json:"format"`
	Kernel string            `json:"kernel"`
	Files  map[string]string `json:"files"` // fingerprints by path
}

func inputsOf(ctx context.Context, j *job.Job) (*inputs, error) {
	in := &inputs{Format: run.Format, Kernel: kernel.Active(), Files: map[string]string{}}
	paths := j.Files()
	if j.Agent() != "" {
		paths = append(paths, strategy.AgentPath(j))
	}
	found := map[string][]*source.File{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if source.IsPipe(path) {
			continue // only the loader may read it
		}
		if path == j.Model.From {
			path = model.PathIn(path)
		}
		switch files, err := (*source.Settings)(nil).Find(ctx, path); {
		case err != nil: // if a member needs it, the loader says so
		case files[0].Within == "":
			found[files[0].Name] = files
		default:
			found[source.Redacted(path)] = files
		}
	}
	names := slices.Sorted(maps.Keys(found))
	prints, errs := make([]string, len(names)), make([]error, len(names))
	parallel.For(runtime.GOMAXPROCS(0), len(names), func(_, i int) { prints[i], errs[i] = source.Fingerprint(ctx, found[names[i]]) })
	for i, name := range names {
		if in.Files[name] = prints[i]; errs[i] != nil {
			return nil, fmt.Errorf("%s: %w", name, errs[i])
		}
	}
	return in, ctx.Err()
}

// Fingerprints identifies each file, folder or glob that a job reads.
func Fingerprints(ctx context.Context, j *job.Job) (map[string]string, error) {
	in, err := inputsOf(ctx, j)
	if err != nil {
		return nil, err
	}
	return in.Files, nil
}
