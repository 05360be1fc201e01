package run

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/model"
)

// ResumeDir is what an unfinished simulation keeps in its run folder.
const ResumeDir = ".resume"

// Exists reports whether a folder has something of a name.
func Exists(elements ...string) bool {
	_, err := os.Lstat(filepath.Join(elements...))
	return err == nil
}

// resultFiles are what a finished run may have added to its folder.
var resultFiles = []string{SummaryFile, ReportFile, model.FileName, CoefficientsFile, ImportanceFile, ComparisonFile, ComparisonPage, StepsFile}

// Holds reports whether a folder has anything that a new run would replace.
func Holds(dir string) bool {
	return slices.ContainsFunc(append([]string{JobFile, MetricsFile}, resultFiles...), func(name string) bool { return Exists(dir, name) })
}

// CheckOurs refuses a folder that has a run's names on files of the user's own.
func CheckOurs(dir string) error {
	if Holds(dir) && !Exists(dir, MetricsFile) {
		return fault.Input("%s is not a run folder, but has files that a run would replace; choose another --out", dir)
	}
	return nil
}

// ClearResults removes what a finished run has added to its folder.
func ClearResults(dir string) error {
	return remove(dir, append(resultFiles, BoardFile)...)
}

func remove(dir string, names ...string) error {
	for _, name := range names {
		if err := disk.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// CheckFolder says, before a deployed job is waited for, whether its result may go into a folder.
// It may if that holds no run, the same job's, or one that WriteAll did not finish.
func CheckFolder(dir, id string, overwrite bool) error {
	if err := CheckOurs(dir); err != nil {
		return err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fault.Input("%s cannot be the run folder, since it is a file; choose another --out", dir)
	}
	if Exists(dir, ResumeDir) {
		return fault.Input("%s holds an unfinished simulation; choose another --out", dir)
	}
	content, err := os.ReadFile(filepath.Join(dir, SummaryFile))
	var summary struct{ ID string }
	if err == nil && !overwrite && (json.Unmarshal(content, &summary) != nil || summary.ID != id) {
		return fault.Input("%s holds another run; pass --overwrite to replace it, or choose another --out", dir)
	}
	return nil
}

// WriteAll is Write for a run that took place elsewhere.
func (r *Result) WriteAll(dir string, jobYAML, metrics []byte, report func(io.Writer) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fault.Input("%s cannot be the run folder: %w; choose another --out", dir, disk.Cause(err))
	}
	if err := ClearResults(dir); err != nil {
		return err
	}
	if err := disk.ReplaceWith(filepath.Join(dir, MetricsFile), metrics); err != nil {
		return err
	}
	if err := disk.ReplaceWith(filepath.Join(dir, JobFile), jobYAML); err != nil {
		return err
	}
	return r.Write(dir, report)
}
