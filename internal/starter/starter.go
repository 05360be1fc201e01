// Package starter writes a first job file, with comments, that fits a data file.
package starter

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Request describes the data.
type Request struct {
	Found   *data.Inspection
	Source  job.Source // as the job file is to name it
	Reading job.Reading
	Label   string // if the user has chosen it
}

// Draft is a job file, and what was guessed for it.
type Draft struct {
	Text    string
	Guesses []string
}

// Write returns a job that runs as it is.
func Write(r Request) (*Draft, error) {
	d := &drafter{Request: r, name: nameOf(r.Source.Inputs[0])}
	label, err := d.chooseLabel()
	if err != nil {
		return nil, err
	}
	d.line("# A job for Consort. Run it with: consort simulate FILE", "")
	d.line("# To have an editor complete its keys, see: consort job schema --help", "")
	d.line("name: "+d.name, "")
	d.line("\ndata:", "")
	d.line("  name: "+d.name, "a real site offers its own file with --data "+d.name+"=FILE")
	d.writeReading()
	d.writeLabel(label)
	if !r.Found.FixesLabel {
		if err := d.writeColumns(label); err != nil {
			return nil, err
		}
	}
	if r.Found.AreFiles {
		d.line("  image: {size: 32, channels: 3}", "every image is resized to this")
	}
	d.line("  holdout: {validation: 0.1, test: 0.1}", "the shares of each site's rows that only score the model")
	d.writeModel()
	d.writeSimulation()
	return &Draft{d.text.String(), d.guesses}, nil
}

type drafter struct {
	Request
	name    string
	text    strings.Builder
	guesses []string
}

func (d *drafter) line(text, comment string) {
	if comment != "" {
		text = fmt.Sprintf("%-32s # %s", text, comment)
	}
	d.text.WriteString(text + "\n")
}

func (d *drafter) guess(format string, args ...any) {
	d.guesses = append(d.guesses, fmt.Sprintf(format, args...))
}

var (
	nameWord  = regexp.MustCompile(`[a-z0-9]+`)
	plainWord = regexp.MustCompile(`^[A-Za-z_][\w./-]*$`)
	yamlWord  = regexp.MustCompile(`(?i)^(null|true|false)$`)
)

func nameOf(file string) string {
	const longest = 40
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(filepath.ToSlash(file))), ".")
	name := strings.Join(nameWord.FindAllString(stem, -1), "-")
	if name = strings.TrimRight(name[:min(len(name), longest)], "-"); scalar(name) != name {
		return "study"
	}
	return cmp.Or(name, "study")
}

func scalar(text string) string {
	if plainWord.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return job.Scalar(text)
}

func list(texts []string) string {
	items := slices.Clone(texts)
	for i, text := range items {
		items[i] = scalar(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d *drafter) writeReading() {
	r := d.Reading
	for _, setting := range [][2]string{{"sheet", r.Sheet}, {"decimal", r.Decimal}, {"dates", r.Dates}} {
		if setting[1] != "" {
			d.line("  "+setting[0]+": "+scalar(setting[1]), "")
		}
	}
	if r.EarliestYear != 0 {
		d.line(fmt.Sprint("  earliest_year: ", r.EarliestYear), "")
	}
}

func (d *drafter) writeModel() {
	const leastSide = 8 // for two poolings
	d.line("\nmodel:", "")
	switch image := d.Found.Image; {
	case d.Found.Format == job.LibSVM:
		d.line("  type: linear", "on a parameter server, which streams the rows")
		d.line("\nstop: {rounds: 5}", "passes over the rows")
	case d.Found.AreFiles || image != nil && min(image[0], image[1]) >= leastSide:
		d.line("  type: network", "")
		d.line("  layers:", "the output layer is added to fit the label")
		for _, filters := range []int{8, 16} {
			d.line(fmt.Sprintf("    - conv2d: {filters: %d, padding: same}\n    - relu\n    - max_pool", filters), "")
		}
		d.line("\nlocal: {epochs: 1, batch_size: 32}", "what a site does in each round")
		d.line("stop: {rounds: 10}", "")
	case image != nil:
		d.line("  type: network", "")
	default:
		d.line("  type: boost", "or forest; linear, for coefficients with intervals; or network")
		d.line("  # trees: 100\n  # depth: 6", "")
		d.line("\n# stop: {patience: 10}", "keep the best model, once 10 rounds have brought no better validation loss")
	}
	if d.sites() >= 3 && d.Found.Format != job.LibSVM {
		d.line("\n# privacy: {secure_aggregation: true}", "the coordinator then sees only sums over three or more sites")
	}
}

func (d *drafter) sites() int {
	const mostSites, leastRows = 4, 25
	return max(1, min(mostSites, d.Found.Rows/leastRows))
}

func (d *drafter) writeSimulation() {
	source := scalar(d.Source.Inputs[0])
	if d.Source.Labels != "" {
		source = fmt.Sprintf("{inputs: %s, labels: %s}", source, scalar(d.Source.Labels))
	}
	d.line("\nsimulate:", "real sites do not use this section")
	d.line("  train: "+source, "")
	d.line(fmt.Sprintf("  partition: {type: iid, sites: %d}", d.sites()), "deals the rows out; dirichlet makes the sites differ")
	d.line("  # sites: {north: {train: FILE}, south: {train: FILE}}", "in place of both, if each site has a file")
}

func quoted(names []string) string {
	all := slices.Clone(names)
	for i, name := range all {
		all[i] = fault.Quote(name)
	}
	return strings.Join(all, ", ")
}
