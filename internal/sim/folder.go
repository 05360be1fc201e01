package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
)

// What an unfinished run keeps in its run.ResumeDir, beside its store.
const (
	lockFile   = "lock"
	inputsFile = "inputs.json"
)

// folder is a run folder that this process has locked. Nothing in it changes until
// the sites have agreed a plan, so a job with a mistake in it costs no earlier result.
type folder struct {
	dir           string
	created       bool
	lock          *flock.Flock
	store         *store
	currentInputs func() (*inputs, error)
	inputs        *inputs // once the run has begun or been resumed
}

func openFolder(j *job.Job, o Options) (*folder, error) {
	f := &folder{dir: o.Out, created: !run.Exists(o.Out)}
	if err := run.CheckOurs(f.dir); err != nil {
		return nil, err
	}
	if absolute, _ := filepath.Abs(f.dir); j.Model.From == absolute || filepath.Dir(j.Model.From) == absolute {
		return nil, j.Errorf("model.from", "is in the folder that this run would write to; choose another --out")
	}
	if err := os.MkdirAll(filepath.Join(f.dir, run.ResumeDir), 0o777); err != nil {
		return nil, fault.Input("%s cannot be the run folder: %w; choose another --out", f.dir, errors.Unwrap(err))
	}
	f.lock = flock.New(filepath.Join(f.dir, run.ResumeDir, lockFile))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", f.dir, err)
	} else if !locked {
		return nil, fault.Input("another run is writing to %s; wait for it, or choose another --out", f.dir)
	}
	f.store = newStore(f.dir)
	if run.Holds(f.dir) && !o.Resume && !o.Overwrite {
		advice := "holds an unfinished run; pass --resume to go on with it, --overwrite to replace it"
		if run.Exists(f.dir, run.SummaryFile) {
			advice = "holds a finished run; pass --overwrite to replace it"
		}
		return nil, errors.Join(fault.Input("%s %s, or choose another --out", f.dir, advice), f.close())
	}
	return f, nil
}

// checkResume makes sure that the folder's run is this job's, and returns its result if it has finished.
func (f *folder) checkResume(ctx context.Context, federation *Federation, watch func(any)) (*run.Result, error) {
	result, err := run.Read(ctx, f.dir)
	if err != nil {
		return nil, err
	}
	if result == nil && !f.store.hasCheckpoint() {
		if run.Exists(f.dir, model.FileName) {
			return nil, fault.Input("%s holds a model, but no run to resume; pass --overwrite to replace it, or choose another --out", f.dir)
		}
		return nil, nil
	}
	const advice = "resume it with the same job, or start again with --overwrite"
	before, err := job.Load(filepath.Join(f.dir, run.JobFile), job.Options{})
	if err != nil {
		return nil, err
	}
	if keys := job.Differences(before, federation.settled(before.Data.Label, before.Data.Task)); len(keys) > 0 {
		return nil, fault.Input("the run in %s differs from this job in %s; %s", f.dir, fault.List(keys), advice)
	}
	if result != nil {
		f.inputs = &inputs{Files: result.Summary.Files}
	} else if f.inputs, err = f.readInputs(); err != nil {
		return nil, err
	}
	now, err := f.currentInputs()
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(f.inputs.Files)) {
		if fingerprint, found := now.Files[path]; !found {
			return nil, fault.Input("%s cannot be found or reached, to check that it is as when the run in %s began; restore it and try again, or start again with --overwrite", path, f.dir)
		} else if fingerprint != f.inputs.Files[path] {
			return nil, fault.Input("%s has changed since the run in %s began; restore it, or start again with --overwrite", path, f.dir)
		}
	}
	if result != nil {
		watch(Resumed{Round: result.Summary.Rounds, Finished: true})
		return result, nil
	}
	if now.Kernel != f.inputs.Kernel {
		watch(fed.Warning(fmt.Sprintf("the run began on the %s kernels and goes on with %s, which round differently", f.inputs.Kernel, now.Kernel)))
	}
	f.store.resuming = true
	return nil, nil
}

func (f *folder) readInputs() (*inputs, error) {
	in := &inputs{}
	content, err := os.ReadFile(filepath.Join(f.dir, run.ResumeDir, inputsFile))
	if err = errors.Join(err, json.Unmarshal(content, in)); err != nil {
		return nil, f.store.damaged(err)
	}
	if in.Format > run.Format {
		return nil, fault.Input("%s: %w", f.dir, fault.Newer("run folder", in.Format, run.Format))
	}
	return in, nil
}

// begin replaces whatever run the folder held by a new one. The order leaves
// nothing, after a crash at any point, that could be taken for a part of the new run.
func (f *folder) begin(j *job.Job) error {
	in, err := f.currentInputs()
	if err != nil {
		return err
	}
	f.inputs = in
	inputsJSON, err := json.Marshal(in)
	if err != nil {
		return err
	}
	jobYAML, err := j.YAML()
	if err != nil {
		return err
	}
	if err := f.store.clear(); err != nil {
		return err
	}
	if err := run.ClearResults(f.dir); err != nil {
		return err
	}
	if err := disk.ReplaceWith(filepath.Join(f.dir, run.MetricsFile), nil); err != nil {
		return err
	}
	return errors.Join(
		disk.ReplaceWith(filepath.Join(f.dir, run.JobFile), jobYAML),
		disk.ReplaceWith(filepath.Join(f.dir, run.ResumeDir, inputsFile), inputsJSON),
	)
}

func (f *folder) finish(j *job.Job, result *run.Result) error {
	if err := f.store.finish(); err != nil {
		return err
	}
	result.Summary.Files = f.inputs.Files
	metrics, err := os.Open(filepath.Join(f.dir, run.MetricsFile))
	if err != nil {
		return err
	}
	defer metrics.Close()
	return result.Write(f.dir, report.FromMetrics(j, result, metrics))
}

// close puts all on disk, and removes what can no longer be of use.
func (f *folder) close() error {
	err := f.store.close()
	spent := run.Exists(f.dir, run.SummaryFile) || !f.store.hasCheckpoint()
	if spent {
		err = errors.Join(err, f.store.clear())
	}
	err = errors.Join(err, f.lock.Close())
	if spent {
		err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, run.ResumeDir)))
	}
	if f.created && !run.Holds(f.dir) {
		_ = os.Remove(f.dir) // fails, rightly, if anything else has been put there
	}
	return err
}
