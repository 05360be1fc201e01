package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/trainer"
	"github.com/consort-fl/consort/internal/wire"
)

// reading is one job's view of one data set.
type reading struct {
	folder  Folder
	site    string
	job     *job.Job
	schema  *data.Schema // of the model that the job starts from
	set     *DataSet
	policy  *Policy
	storage *source.Settings
	command *trainer.Command // if the job has a trainer
	// discreet keeps paths and cells out of errors and notes, which may then be sent.
	discreet bool
}

func (s *DataSet) sources() iter.Seq2[data.Split, job.Source] {
	return func(yield func(data.Split, job.Source) bool) {
		for i, source := range []*job.Source{s.Train, s.Validation, s.Test} {
			if source != nil && !yield(data.AllSplits[i], *source) {
				return
			}
		}
	}
}

func (r *reading) isExternal() bool { return slices.Contains(r.job.Members.External, r.site) }

// read returns the rows. Whatever schema a later task names, these columns are all that it can get.
func (r *reading) read(ctx context.Context) (data.Splits, error) {
	if err := r.eachPath(ctx, anyPath, func([]*source.File) error { return nil }); err != nil {
		return nil, err
	}
	options, splits := data.OptionsFor(r.job, r.site, r.schema), data.Splits{}
	options.Mapping, options.Part, options.Storage, options.Discreet = r.set.Mapping, r.set.Part, r.storage, r.discreet
	for split, source := range r.set.sources() {
		options.Alias = r.alias(split)
		table, err := data.Read(ctx, r.locate(source), options)
		if err != nil {
			return nil, err
		}
		if options.Streamed && table.Sparse == nil { // its approval names no columns, so none may be described
			return nil, fault.Input("%s: it is not LibSVM text, which parameter_server trains on; set strategy: newton or fedavg", table.Source)
		}
		if r.job.Data.Version != "" && !isVersioned(source) {
			table.Notes = append(table.Notes, table.Source+": its path has no {version}, so it is read whatever data.version says")
		}
		splits[split] = table.All()
	}
	return splits, nil
}

// refusal is the site's policy saying no, as opposed to a fault in its data.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// checkPolicy refuses rows that are too few to hide among, and a label that would name them.
func (r *reading) checkPolicy(splits data.Splits) error {
	for split := range r.set.sources() {
		if err := r.policy.checkLabel(splits[split].Table, r.job); err != nil {
			return err
		}
		rows, holdout := float64(splits[split].Len()), r.job.Data.Holdout
		if split == data.Train && !r.isExternal() {
			if r.set.Validation != nil {
				holdout.Validation = 0
			}
			if r.set.Test != nil {
				holdout.Test = 0
			}
			rows = splits[split].Table.RowsLeftBy(holdout)
		}
		if rows+0.5 < float64(r.policy.MinRows) {
			return refuse("it has fewer %s rows than the %d that its policy.min_rows asks for", split, r.policy.MinRows)
		}
		if r.schema == nil && data.LabelNamesRows(splits[split].Table, &r.job.Data.Rules, r.policy.MinCount) {
			return refuse("most of the label's values are held by fewer rows than its policy.min_count of %d, so naming them could name people; "+
				"check data.label, or set data.task: regression", r.policy.MinCount)
		}
	}
	return nil
}

// storedHeaders holds, by data set, the header under which the site first let a job read a file that has none.
type storedHeaders struct {
	Format  int                 `json:"format"`
	Headers map[string][]string `json:"headers"`
}

var headersMutex sync.Mutex

// checkHeader keeps a job from reading a column that "use" hides by calling it one that is allowed,
// which it could where it is the job that names the columns. remember makes the first such header the only one.
func (r *reading) checkHeader(splits data.Splits, remember bool) error {
	jobNames := false
	for _, rows := range splits {
		jobNames = jobNames || !rows.Table.Headed
	}
	if !jobNames || r.set.Use == nil || r.set.Header != nil {
		return nil
	}
	headersMutex.Lock()
	defer headersMutex.Unlock()
	path, stored := r.folder.path(headersFile), storedHeaders{format, map[string][]string{}}
	if err := disk.ReadJSON(path, "site's record of headers", format, &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.New("its record of headers cannot be read; its operator must restore that file")
	}
	first, known := stored.Headers[r.job.Data.Name]
	if known && !slices.EqualFunc(first, r.job.Data.Header, strings.EqualFold) {
		return refuse("its file has no header, and data.header differs from that of an earlier job, which could open columns that it does not allow; " +
			"use the same, or have its operator set header in site.yaml")
	}
	if stored.Headers[r.job.Data.Name] = r.job.Data.Header; known || !remember {
		return nil
	}
	return unwritable(disk.WriteJSON(path, stored))
}

// unwritable words a failure of the site's own disk, without its path.
func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it cannot write to its folder (%w); its operator must free space or mend it", disk.Cause(err))
}

// rows is a job's data at a site, and the watch on it.
type rows struct {
	watch              watch
	stamp, fingerprint string
	splits             data.Splits
	err                error
	tried              time.Time
}

var errChanged = errors.New(`its data has changed since the job began; restore the file and its settings in site.yaml and run "consort job resume", or submit the job anew`)

// refresh reads the files if they may have changed. With a pinned fingerprint, it refuses any other rows.
func (h *rows) refresh(ctx context.Context, r *reading, pinned string) error {
	if r.job.HasTrainer() { // its files are not opened, so only their paths are pinned
		held, err := r.locateForTrainer()
		if h.fingerprint = wire.Hash(fmt.Append(nil, held)); err == nil && pinned != "" && pinned != h.fingerprint {
			return errChanged
		}
		return err
	}
	const retryAfter = 10 * time.Second // no stamp shows that a server is back
	stamp := h.watch.recent(ctx, r)
	if stamp == h.stamp && (h.err == nil || !r.isRemote() || time.Since(h.tried) < retryAfter) {
		return h.err
	}
	h.stamp, h.err, h.tried = stamp, h.load(ctx, r, pinned), time.Now()
	if h.watch.stamp(ctx, r) != stamp { // an export is under way
		*h = rows{err: errors.New("its data changed while it was being read; try again once the export is complete")}
	}
	return h.err
}

func (h *rows) load(ctx context.Context, r *reading, pinned string) error {
	fingerprint, err := r.fingerprint(ctx)
	if err != nil {
		return err
	}
	if pinned != "" && fingerprint != pinned {
		return errChanged
	}
	if fingerprint != h.fingerprint {
		h.fingerprint, h.splits = "", nil
		if h.splits, err = r.read(ctx); err != nil {
			return err
		}
		h.fingerprint = fingerprint
	}
	if err := r.checkPolicy(h.splits); err != nil {
		return err
	}
	return r.checkHeader(h.splits, true)
}
