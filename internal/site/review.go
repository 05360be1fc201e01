package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/trainer"
	"github.com/consort-fl/consort/internal/wire"
)

// Review is what an operator needs in order to judge a job. Making one sends nothing.
type Review struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Owner     string    `json:"owner"`
	Received  time.Time `json:"received"`
	Model     string    `json:"model"`
	Strategy  string    `json:"strategy"`
	Rounds    int       `json:"rounds"`
	Sites     []string  `json:"sites,omitempty"` // that the job names
	External  bool      `json:"external,omitempty"`
	Values    string    `json:"valued_job,omitempty"` // in a valuation, the job whose sites it values
	Shards    int       `json:"shards,omitempty"`     // that the site connects to, beside the coordinator
	Trainings int32     `json:"trainings,omitempty"`
	Stats     bool      `json:"stats,omitempty"`     // it only gathers summary statistics, and has no model
	MinCount  int       `json:"min_count,omitempty"` // for those

	Trainer *Trainer `json:"trainer,omitempty"` // which reads the files in Consort's place
	Data    string   `json:"data"`
	Files   []File   `json:"files"`
	Label   string   `json:"label,omitempty"`
	Classes []string `json:"classes,omitempty"` // the label's values that are sent
	Group   string   `json:"group,omitempty"`
	Sends   []string `json:"sends"`
	Guarantee
	Problem string `json:"problem,omitempty"` // why the site could not take part
}

// File is a data file as it is read.
type File struct {
	Split   data.Split        `json:"split"`
	Path    string            `json:"path"`
	Rows    int               `json:"rows"`
	Image   []int             `json:"image,omitempty"`
	Sparse  *data.SparseShape `json:"sparse,omitempty"`
	Columns []Column          `json:"columns,omitempty"`
	Unread  int               `json:"unread_columns"`
	Notes   []string          `json:"notes,omitempty"`
}

// Column is one that is read as a feature.
type Column struct {
	Name        string `json:"name"`
	Categorical bool   `json:"categorical"`
}

func describeFile(split data.Split, t *data.Table) File {
	file := File{Split: split, Path: t.Source, Rows: t.Len, Unread: len(t.Names) - len(t.Columns), Notes: t.Notes}
	for _, column := range t.Columns {
		file.Columns = append(file.Columns, Column{column.Name, column.Categorical})
	}
	if t.Images != nil {
		file.Image = t.Images.Shape
	}
	if t.Sparse != nil {
		file.Sparse, file.Unread = &t.Sparse.SparseShape, 0
		return file
	}
	for _, read := range []bool{t.Label != nil, t.Groups != nil} {
		if read {
			file.Unread--
		}
	}
	return file
}

// Pending reviews the jobs that wait for the operator.
func (f Folder) Pending() (reviews []*Review, err error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	profile, err := f.Profile("")
	if err != nil {
		return nil, err
	}
	records, err := f.Records()
	for _, r := range records {
		if r.Ended != "" || r.Membership == wire.Joined {
			continue
		}
		if o := readOffer(r); o.err == nil && f.consent(profile.Name, o, config, false).state == wire.Pending {
			reviews = append(reviews, f.review(profile.Name, o, config))
		}
	}
	return reviews, err
}

// ReviewJob reviews a job that the site was offered, or else a job file.
func (f Folder) ReviewJob(site, idOrPath string, config *Config) (*Review, error) {
	if wire.IsJobID(idOrPath) {
		if r, err := f.record(idOrPath); err == nil {
			o := readOffer(r)
			if o.err != nil {
				return nil, o.err
			}
			return f.review(site, o, config), nil
		}
	}
	j, err := job.Load(idOrPath, job.Options{Deployed: true})
	if err != nil {
		return nil, err
	}
	if names := config.dataNames(); j.Data.Name == "" {
		if j.Data.Name = j.Name; len(names) == 1 {
			j.Data.Name = names[0]
		}
	}
	return f.review(site, &offer{Record: &Record{}, job: j}, config), nil
}

func (f Folder) review(site string, o *offer, config *Config) *Review {
	j, r := o.job, f.reading(site, o, config)
	review := &Review{
		ID: o.ID, Name: j.Name, Owner: o.Owner, Received: o.Received, Model: j.Model.Type, Strategy: j.Strategy.Type, Rounds: j.Stop.Rounds,
		Sites: j.Members.Listed(), External: r.isExternal(), Data: j.Data.Name, Values: o.Values, Trainings: o.Trainings, Shards: j.Strategy.Shards,
	}
	if o.Stats {
		review.Stats, review.MinCount = true, config.Policy.MinCount
		review.Model, review.Strategy, review.Rounds, review.Shards = "", "", 0, 0
	}
	for _, op := range strategy.OpsOf(j, nil) {
		_, sends := op.Describe()
		review.Sends = append(review.Sends, sends)
	}
	if r.set == nil {
		review.Problem = fmt.Sprintf("%s has no data set %s; it has: %s", f.path(configFile), fault.Quote(j.Data.Name), fault.List(config.dataNames()))
		return review
	}
	if review.Guarantee = f.guarantee(o, &config.Policy.Protection); j.HasTrainer() {
		review.addTrainer(r)
	} else {
		f.addFiles(review, o, r, config)
	}
	if err := f.checkProtection(site, o, config, o.Membership == wire.Joined); err != nil {
		review.Problem = err.Error()
	}
	return review
}

func (f Folder) addFiles(review *Review, o *offer, r *reading, config *Config) {
	j := o.job
	splits, err := r.read(context.Background())
	for split := range r.set.sources() {
		if t := splits[split].Table; t != nil {
			file := describeFile(split, t)
			file.Notes = slices.Concat(file.Notes, t.Misfits(j))
			if review.Files, review.Label = append(review.Files, file), t.Label.Name; t.Groups != nil {
				review.Group = j.Data.Group
			}
			if o.schema == nil && !o.Stats {
				review.Classes = slices.Compact(slices.Sorted(slices.Values(append(review.Classes, data.Describe(split, splits[split], &j.Data.Rules).Values...))))
			}
		}
	}
	if err == nil {
		err = r.checkPolicy(splits)
	}
	if err == nil {
		err = r.checkHeader(splits, false)
	}
	if err == nil && o.ID != "" {
		err = f.checkApproved(o, config, splits)
	}
	if err != nil {
		review.Problem = err.Error()
	}
}

// Checked is one file of a data set, read without a job.
type Checked struct {
	Data string `json:"data"`
	File
	Versions   []string `json:"versions,omitempty"` // of which the last was read
	Problem    string   `json:"problem,omitempty"`
	Unreadable string   `json:"unreadable,omitempty"` // why only a trainer can use it
}

// CheckData reads every file that the settings name.
func (f Folder) CheckData(config *Config) (files []Checked) {
	for _, name := range config.dataNames() {
		for split, source := range config.Data[name].sources() {
			files = append(files, f.checkFile(config, name, split, source))
		}
	}
	return files
}

func (f Folder) checkFile(config *Config, name string, split data.Split, from job.Source) Checked {
	set, r, ctx := config.Data[name], &reading{folder: f, job: &job.Job{}}, context.Background()
	checked := Checked{Data: name, File: File{Split: split, Path: source.Redacted(f.resolve(from.Inputs[0]))}}
	if at := slices.IndexFunc(from.Inputs, hasVersion); at >= 0 {
		var err error
		if checked.Versions, err = versionsOf(ctx, &config.Storage, f.resolve(from.Inputs[at])); err != nil {
			checked.Problem = fmt.Sprintf("%s: %v", checked.Path, err)
			return checked
		}
		r.job.Data.Version = checked.Versions[len(checked.Versions)-1]
	}
	// Until a job names the columns of a file without a header, the mapping cannot apply to it.
	options := data.Options{Mapping: data.Mapping{Header: set.Header, Reading: set.Reading}, Unlabelled: from.Labels == "", HeadOnly: true, Streamed: true, Storage: &config.Storage, Part: set.Part}
	table, err := data.Read(ctx, r.locate(from), options)
	unnamed := err == nil && !table.Headed && set.Header == nil && table.Images == nil
	if options.HeadOnly = false; !unnamed {
		options.Mapping = set.Mapping
	}
	if err == nil {
		options.NoFeatures = table.Images != nil // only a job says what size they take
		table, err = data.Read(ctx, r.locate(from), options)
	}
	if err != nil && len(config.Trainers) > 0 && trainer.SourceOf(r.locate(from)).Missing() == "" {
		checked.Unreadable = err.Error()
		return checked
	} else if err != nil {
		checked.Problem = err.Error()
		return checked
	}
	checked.File = describeFile(split, table)
	if unnamed && set.NamesColumns() {
		checked.Notes = append(checked.Notes, "the file has no header, so jobs name its columns, and so decide what use, rename and values apply to; set header in site.yaml")
	} else if absent := set.Absent(table); absent != nil {
		checked.Notes = append(checked.Notes, "use lists columns that the file does not have: "+fault.List(absent))
	}
	if table.Len < config.Policy.MinRows {
		checked.Problem = fmt.Sprintf("%s: its %d rows are fewer than policy.min_rows, %d, so the site would decline every job", checked.Path, table.Len, config.Policy.MinRows)
	}
	return checked
}

// versionsOf lists the versions for which a path leads to something.
func versionsOf(ctx context.Context, storage *source.Settings, pattern string) ([]string, error) {
	before, after, _ := strings.Cut(pattern, job.VersionField)
	glob := strings.ReplaceAll(pattern, job.VersionField, "*")
	files, err := storage.Find(ctx, glob)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("its versions cannot be listed: %w", err)
	}
	inFolders, _ := storage.Find(ctx, glob+"/") // the path may name a folder
	// What follows the field in its own segment ends the version, up to any wildcard there.
	after = after[:strings.IndexAny(after+"/", `/\*?[{`)]
	versions := map[string]bool{}
	for _, file := range append(files, inFolders...) {
		segment := strings.TrimPrefix(file.Name, before) + "/"
		segment = segment[:strings.IndexAny(segment, `/\`)]
		if end := strings.LastIndex(segment, after); end > 0 && strings.HasPrefix(file.Name, before) {
			_, err := storage.Find(ctx, strings.ReplaceAll(pattern, job.VersionField, segment[:end]))
			versions[segment[:end]] = err == nil
		}
	}
	maps.DeleteFunc(versions, func(_ string, found bool) bool { return !found })
	if len(versions) == 0 {
		return nil, errors.New(`no file is there for any version, or they cannot be listed; check the path, or try a job with "consort site check JOB"`)
	}
	return slices.Sorted(maps.Keys(versions)), nil
}
