package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/source"
)

// Sources are the files of each split.
type Sources struct {
	Train      *Source `json:"train"`
	Validation *Source `json:"validation"`
	Test       *Source `json:"test"`
}

// SiteSources are one site's files, of which it may read only a share.
type SiteSources struct {
	Sources
	Part Part `json:"part"`
}

// Source is some data, with a second file when the labels come apart from the inputs.
type Source struct {
	Inputs Paths  `json:"inputs" flags:"short required"`
	Labels string `json:"labels"`
}

// File returns the source that one path names.
func File(path string) Source { return Source{Inputs: Paths{path}} }

// Paths lists the source's paths, those of the inputs first.
func (s Source) Paths() []string {
	if s.Labels == "" {
		return s.Inputs
	}
	return append(slices.Clone(s.Inputs), s.Labels)
}

// Map returns the source with each path changed.
func (s Source) Map(change func(path string) string) Source {
	s.Inputs = slices.Clone(s.Inputs)
	for i, path := range s.Inputs {
		s.Inputs[i] = change(path)
	}
	if s.Labels != "" {
		s.Labels = change(s.Labels)
	}
	return s
}

// Paths are files, globs or URLs. One alone needs no list.
type Paths []string

func (p *Paths) decode(d *decoder, node *yaml.Node, key string) {
	if d.value(reflect.ValueOf((*[]string)(p)).Elem(), node, key); len(*p) == 0 {
		d.errorf(key, "is an empty list; name a file")
	}
}

func (p *Paths) plain() any {
	if len(*p) == 1 {
		return (*p)[0]
	}
	return []string(*p)
}

// Part is one share of a source that several sites read, counted from 1. The zero value is the whole.
type Part struct{ Number, Of int64 }

// IsValid reports whether it is one of at most a million shares.
func (p Part) IsValid() bool { return 1 <= p.Number && p.Number <= p.Of && p.Of <= 1_000_000 }

func (p Part) String() string { return fmt.Sprintf("%d/%d", p.Number, p.Of) }

// ParsePart reads what String gives. Its error says what was expected.
func ParsePart(text string) (p Part, err error) {
	number, of, _ := strings.Cut(text, "/")
	p.Number, _ = strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	p.Of, _ = strconv.ParseInt(strings.TrimSpace(of), 10, 64)
	if !p.IsValid() {
		err = errors.New("a share such as 3/8, counted from 1, of at most a million")
	}
	return p, err
}

func (p *Part) decode(d *decoder, node *yaml.Node, key string) {
	var err error
	if *p, err = ParsePart(node.Value); err != nil {
		d.expected(key, err.Error(), node)
	}
}

func (p *Part) plain() any { return p.String() }

// VersionField stands for data.version in a path.
const VersionField = "{version}"

// sources lists those that a simulation of the job reads, with their keys.
func (j *Job) sources() (keys []string, sources []*Source) {
	add := func(key string, s Sources) {
		for i, source := range []*Source{s.Train, s.Validation, s.Test} {
			if source != nil {
				keys, sources = append(keys, key+[]string{".train", ".validation", ".test"}[i]), append(sources, source)
			}
		}
	}
	add("simulate", j.Simulate.Sources)
	for _, site := range sortedKeys(j.Simulate.Sites) {
		add("simulate.sites."+site, j.Simulate.Sites[site].Sources)
	}
	return keys, sources
}

// Files lists every path that a simulation of the job reads, apart from what its trainer does.
func (j *Job) Files() (paths []string) {
	_, sources := j.sources()
	for _, source := range sources {
		if !j.HasTrainer() || source == j.Simulate.Train {
			paths = append(paths, source.Paths()...)
		}
	}
	if j.Model.From != "" {
		paths = append(paths, j.Model.From)
	}
	return paths
}

func (j *Job) validatePaths(d *decoder) {
	const noSecrets = "holds a credential, and a job file is stored and shown to others; remove it, and set it in the environment"
	if v := j.Data.Version; v == "." || v == ".." || strings.ContainsAny(v, `/\:*?[]#%@`) {
		d.errorf("data.version", "must be one plain path segment, such as 2026-10-01")
	}
	keys, sources := j.sources()
	for i, s := range sources {
		for _, path := range s.Paths() {
			if source.HasCredentials(path) {
				d.errorf(keys[i], noSecrets)
			} else if j.Data.Version == "" && strings.Contains(path, VersionField) {
				d.errorf("data.version", "is missing, but the path %s needs it; add it", fault.Quote(path))
			}
		}
	}
	if source.HasCredentials(j.Model.From) {
		d.errorf("model.from", noSecrets)
	}
	if source.HasCredentials(j.Agent()) {
		d.errorf("prune.agent", noSecrets)
	} else if source.IsURL(j.Agent()) {
		d.errorf("prune.agent", "must be a file on this machine, not a URL; download it first")
	}
}

// validateParts refuses parts of one source that would hold the same rows.
func (j *Job) validateParts(d *decoder) {
	type share struct {
		paths  string
		number int64
	}
	cuts, readers := map[string]int64{}, map[share]string{}
	for _, site := range sortedKeys(j.Simulate.Sites) {
		own, key := j.Simulate.Sites[site], "simulate.sites."+site+".part"
		if own.Train == nil || own.Part.Of == 0 || d.failed(key) {
			continue
		}
		s := share{fmt.Sprintf("%q", own.Train.Inputs), own.Part.Number}
		if cuts[s.paths] = cmp.Or(cuts[s.paths], own.Part.Of); cuts[s.paths] != own.Part.Of {
			d.errorf(key, "is %v, but another site cuts that file into %d, so their rows could overlap; cut it alike", own.Part, cuts[s.paths])
		} else if readers[s] = cmp.Or(readers[s], site); readers[s] != site {
			d.errorf(key, "is %v, which the site %s reads too; give each its own", own.Part, fault.Quote(readers[s]))
		}
	}
}

var urls = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+.-]+://\S+`)

// shownSet is a --set as a message may repeat it.
func shownSet(assignment string) string {
	return fault.Printable(urls.ReplaceAllStringFunc(assignment, func(url string) string {
		if source.HasCredentials(url) {
			return source.Redacted(url)
		}
		return url
	}))
}

// folders are where a job's relative paths may start.
type folders struct{ data, job, work string }

func (f folders) from(dir, path string) string {
	if source.IsURL(path) {
		return path
	}
	for _, base := range []string{dir, f.work} {
		if filepath.IsAbs(path) {
			break
		}
		if strings.HasPrefix(path, "..") { // out of a linked folder, that leads to its target's parent
			target, _ := filepath.EvalSymlinks(base)
			base = cmp.Or(target, base)
		}
		path = filepath.Join(base, path)
	}
	return path
}

func (f folders) dataPath(path, version string) string {
	return f.from(f.data, strings.ReplaceAll(path, VersionField, version))
}

// resolvePaths makes every path absolute, so that the job means the same wherever it is written out.
func (j *Job) resolvePaths(f folders) {
	_, sources := j.sources()
	for _, source := range sources {
		*source = source.Map(func(path string) string { return f.dataPath(path, j.Data.Version) })
	}
	if j.Model.From != "" {
		j.Model.From = f.resultPath(j.Model.From)
	}
	if j.Agent() != "" {
		j.Prune.Agent = f.resultPath(j.Prune.Agent)
	}
}

// resultPath finds a model or an agent. It is rarely kept with the data, and --set is typed in the working folder.
func (f folders) resultPath(path string) string {
	for _, dir := range []string{f.data, f.job, f.work} {
		if _, err := os.Stat(f.from(dir, path)); err == nil {
			return f.from(dir, path)
		}
	}
	return f.from(f.data, path)
}
