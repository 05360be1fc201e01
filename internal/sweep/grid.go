// Package sweep simulates one job under many settings and seeds, and compares the results.
package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/sim"
)

// MaxRuns bounds a sweep.
const MaxRuns = 100_000

// Keys that mean something of their own here.
const (
	variantKey = "variant"
	threadsKey = "threads"
	seedKey    = "seed"
)

// Spec is a sweep as it is asked for.
type Spec struct {
	Path     string
	Load     job.Options
	Variants []job.Variant
	Over     []string // each "a.b=1,2,3"
	Seeds    int      // counted up from the job's
}

// Grid is every run of a sweep. All its jobs have been checked.
type Grid struct {
	Name     string
	Columns  []string // the keys that tell its settings apart
	Settings []*Setting
}

// Setting is one row of the results: a job, under several seeds.
type Setting struct {
	Values []string // by column
	Runs   []*Run

	variant job.Variant
	swept   []string // each "a.b=1"
	threads int      // 0 unless it is swept
}

// Run is one setting under one seed.
type Run struct {
	*Setting
	Seed   int64
	Folder string // its name, which depends on nothing else in the grid
	job    *job.Job
}

// Label names the setting by its variant and its swept keys.
func (s *Setting) Label() string {
	return cmp.Or(strings.Join(slices.Concat(s.Values[:len(s.Values)-len(s.swept)], s.swept), ", "), "the job")
}

// NewGrid refuses a sweep if any of its jobs has a mistake, so that none is found hours in.
func NewGrid(ctx context.Context, spec Spec) (*Grid, error) {
	g := &Grid{Settings: []*Setting{{}}}
	if spec.Variants != nil {
		g.Columns, g.Settings = []string{variantKey}, nil
		for _, variant := range spec.Variants {
			g.Settings = append(g.Settings, &Setting{Values: []string{variant.Name}, variant: variant})
		}
	}
	var seeds []string
	for _, over := range spec.Over {
		key, list, _ := strings.Cut(over, "=")
		values, err := job.SplitValues(list)
		switch key = strings.TrimSpace(key); {
		case err != nil:
			return nil, fault.Input("--over %s: %w", fault.Printable(over), err)
		case values == nil, key == "":
			return nil, fault.Input("--over %s: write it as KEY=VALUE,VALUE, such as local.batch_size=16,64", fault.Printable(over))
		case slices.Contains(g.Columns, key), key == seedKey && (seeds != nil || spec.Seeds > 1):
			return nil, fault.Input("--over %s: that key is swept already; list all its values in one place", fault.Printable(over))
		case key == seedKey:
			seeds = values
		case len(g.Settings)*len(values) > MaxRuns:
			return nil, errTooMany
		default:
			g.cross(key, values)
		}
	}
	if len(g.Settings)*max(len(seeds), spec.Seeds) > MaxRuns {
		return nil, errTooMany
	}
	for _, setting := range g.Settings {
		if err := setting.load(ctx, &spec, seeds); err != nil && len(setting.Values) > 0 {
			return nil, fmt.Errorf("with %s: %w", fault.Printable(setting.Label()), err)
		} else if err != nil {
			return nil, err
		}
	}
	g.Name = g.Settings[0].Runs[0].job.Name
	return g, nil
}

var errTooMany = fault.Input("the sweep has more than the limit of %d runs; sweep fewer values", MaxRuns)

func (g *Grid) cross(key string, values []string) {
	before := g.Settings
	g.Columns, g.Settings = append(g.Columns, key), nil
	for _, setting := range before {
		for _, value := range values {
			g.Settings = append(g.Settings, &Setting{
				Values: append(slices.Clone(setting.Values), value), variant: setting.variant, swept: append(slices.Clone(setting.swept), key+"="+value),
			})
		}
	}
}

// settings lists the variant's, and then the swept ones. A swept section comes before the keys inside it, which it would replace.
func (s *Setting) settings() []string {
	swept := slices.Clone(s.swept)
	depth := func(set string) int { key, _, _ := strings.Cut(set, "="); return strings.Count(key, ".") }
	slices.SortStableFunc(swept, func(a, b string) int { return depth(a) - depth(b) })
	return slices.Concat(s.variant.Set, swept)
}

func (s *Setting) load(ctx context.Context, spec *Spec, seeds []string) (err error) {
	options := spec.Load
	for _, set := range s.settings() {
		if count, isThreads := strings.CutPrefix(set, threadsKey+"="); !isThreads {
			options.Set = job.Overlay(options.Set, set)
		} else if s.threads, err = strconv.Atoi(count); err != nil || s.threads < 1 || s.threads > sim.MostThreads {
			return fault.Input("threads must be from 1 to %d", sim.MostThreads)
		}
	}
	base, err := sim.LoadJob(ctx, spec.Path, options)
	if err != nil {
		return err
	}
	if err := cmp.Or(sim.CheckSites(ctx, base), checkFilled(base)); err != nil {
		return err
	}
	if seeds == nil {
		for i := range max(1, spec.Seeds) {
			seeds = append(seeds, fmt.Sprint(base.Seed+int64(i)))
		}
	}
	listed := map[int64]bool{}
	for _, seed := range seeds {
		seeded := options
		seeded.Set = append(slices.Clone(options.Set), seedKey+"="+seed)
		j, err := sim.LoadJob(ctx, spec.Path, seeded)
		if err != nil {
			return err
		}
		if listed[j.Seed] {
			return fault.Input("--over seed lists %d twice; keep one", j.Seed)
		}
		listed[j.Seed] = true
		s.Runs = append(s.Runs, &Run{Setting: s, Seed: j.Seed, Folder: s.folderName(j.Seed), job: j})
	}
	return nil
}

// checkFilled refuses a strategy that needs more sites than the job lists. Those that only the data names are counted by the run.
func checkFilled(j *job.Job) error {
	sites := len(j.Simulate.Sites)
	if j.Members.Sites != nil {
		sites = len(j.Members.Listed())
	} else if j.Simulate.Partition != nil {
		sites = j.Simulate.Partition.Sites
	}
	if sites == 0 {
		return nil
	}
	return j.CheckFilled(sites - len(j.Members.External))
}

var plainWord = regexp.MustCompile(`[a-z0-9]+(\.[0-9]+)?`)

func (s *Setting) folderName(seed int64) string {
	const longest = 60
	words := strings.Join(plainWord.FindAllString(strings.ToLower(cmp.Or(strings.Join(s.Values, " "), "job")), longest), "-")
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.Values, s.settings()))
	return fmt.Sprintf("%s-%x-seed%d", words[:min(len(words), longest)], hash[:4], seed)
}

// HasTarget reports whether any job stops at one.
func (g *Grid) HasTarget() bool { return slices.ContainsFunc(g.Settings, (*Setting).HasTarget) }

// HasTarget reports whether its job stops at one.
func (s *Setting) HasTarget() bool { return len(s.Runs[0].job.Stop.Target) > 0 }

// Runs lists them by seed and then by setting, so that a sweep that is cut short has every setting under its first seeds.
func (g *Grid) Runs() (runs []*Run) {
	for i := range g.Settings[0].Runs {
		for _, setting := range g.Settings {
			runs = append(runs, setting.Runs[i])
		}
	}
	return runs
}
