package data

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data/grid"
	"github.com/consort-fl/consort/internal/data/picture"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Limits on images.
const (
	MaxDenseInputs = 1 << 24  // of a row that is held whole: a colour image of 2,048 by 2,048 fits
	MaxImageBytes  = 32 << 30 // of one source, unless it is read in batches
)

const (
	fileColumn      = "file"
	imageBatchBytes = 32 << 20
	statedSize      = "state one size for all in the job, as in data.image: 64"
)

// gatherer turns images, from a folder or an array, into tables.
type gatherer struct {
	name, format string
	options      Options
	checkOnly    bool      // keep no pixel, and so allow any size
	wanted       job.Image // as far as the job or the model says
	flat         bool      // the rows have only a length
	rows         int
	notes        []string
	visit        func(*Table) error

	names     []string
	assembler *assembler
	batch     picture.Picture // the images' shape, and the pixels of all
	firstName string
}

func newGatherer(name, format string, rows int, o *Options, visit func(*Table) error) (*gatherer, error) {
	g := &gatherer{name: name, format: format, options: *o, checkOnly: o.NoFeatures, rows: rows, visit: visit}
	switch {
	case o.Mapping.NamesColumns():
		return nil, fault.Input("%s: it holds images, which have no columns; remove use, rename and values from site.yaml", name)
	case o.Use != nil:
		return nil, fault.Input("%s: it holds images, which have no columns; remove data.use", name)
	case o.Schema != nil && o.Schema.Image == nil:
		return nil, fault.Input("%s: it holds images, but the model takes %s; give data of the same kind", name, inputKind(nil, o.Schema.Sparse))
	}
	if g.options.NoFeatures = true; o.Image != nil {
		g.wanted = *o.Image
	}
	if o.Schema != nil && len(o.Schema.Image) == 3 {
		if g.wanted.Channels = job.Channels(o.Schema.Image[2]); g.wanted.Size != nil {
			g.wanted.Size = o.Schema.Image[:2]
		}
	}
	if !o.Unlabelled {
		g.names = []string{cmp.Or(o.Label, defaultLabel)}
	}
	return g, nil
}

// fit gives an image the wanted channels and size. It is safe for concurrent use.
func (g *gatherer) fit(p picture.Picture) (picture.Picture, error) {
	if g.checkOnly {
		p.Pixels = nil
		return p, nil
	}
	p, ok := p.WithChannels(cmp.Or(int(g.wanted.Channels), p.Channels))
	if !ok {
		return p, fault.Input("its images have %d channels, which cannot be turned into %d; save them with that many", p.Channels, g.wanted.Channels)
	}
	height, width := p.Height, p.Width
	if size := g.wanted.Size; len(size) == 2 {
		height, width = size[0], size[1]
	}
	if height*width*p.Channels > MaxDenseInputs {
		return p, fault.Input("an image of the shape %v has more than the limit of %d values; %s", []int{height, width, p.Channels}, MaxDenseInputs, statedSize)
	}
	return p.Resized(height, width), nil
}

// add takes an image that has been fitted, with a cell for each of the names.
func (g *gatherer) add(name string, p picture.Picture, row *grid.Row) (err error) {
	if p, err = g.match(name, p); err != nil {
		return err
	}
	switch most := g.options.Batch; {
	case g.assembler == nil:
		err = g.begin(len(p.Pixels))
	case most > 0 && (g.assembler.table.Len == most || len(g.batch.Pixels) >= imageBatchBytes):
		err = g.hand(g.assembler.take())
	}
	if err != nil {
		return err
	}
	kept, err := g.assembler.add(row)
	if kept {
		g.batch.Pixels = append(g.batch.Pixels, p.Pixels...)
		for i, at := range g.assembler.kept { // a path is of use only exactly as it is
			g.assembler.table.Kept[g.assembler.table.Len-1][i] = string(row.Cells[at])
		}
	}
	return err
}

// match holds an image to the shape of those before it. Grey ones among coloured ones become coloured.
func (g *gatherer) match(name string, p picture.Picture) (picture.Picture, error) {
	if g.firstName == "" {
		g.firstName, g.batch = name, picture.Picture{Height: p.Height, Width: p.Width, Channels: p.Channels}
	}
	if s := g.options.Schema; s != nil && len(s.Image) == 3 && !g.flat && !g.checkOnly && !slices.Equal(s.Image, p.Shape()) {
		return p, fault.Input("%s: it holds images of shape %v, but the model takes images of shape %v; resize them, or train a model with data.image, which then resizes any",
			name, p.Shape(), s.Image)
	}
	if p.Height != g.batch.Height || p.Width != g.batch.Width {
		if !g.checkOnly {
			return p, fault.Input("%s: the image is %d high and %d wide, but %s is %d and %d; %s", name, p.Height, p.Width, g.firstName, g.batch.Height, g.batch.Width, statedSize)
		}
		if note := "its images differ in size, so a job must state one in data.image"; !slices.Contains(g.notes, note) {
			g.note("%s", note)
		}
	}
	channels := max(p.Channels, g.batch.Channels)
	g.batch, _ = g.batch.WithChannels(channels)
	p, _ = p.WithChannels(channels)
	return p, nil
}

func (g *gatherer) note(format string, args ...any) {
	g.notes = append(g.notes, fmt.Sprintf(format, args...))
}

func (g *gatherer) begin(rowBytes int) (err error) {
	if total := int64(g.rows) * int64(rowBytes); g.options.Batch == 0 {
		if total > MaxImageBytes {
			return fault.Input("%s: its %d images would take %d GB of memory, and the limit is %d; state a smaller size in data.image", g.name, g.rows, total>>30, MaxImageBytes>>30)
		}
		g.batch.Pixels = make([]byte, 0, min(total, 1<<30)) // a header may have lied
	}
	g.assembler, err = newAssembler(g.name, heading{names: g.names, fromFile: true}, &survey{settings: g.options.Reading, complete: true}, &g.options, map[int]bool{})
	return err
}

// hand adds the images so far to their table, and visits it.
func (g *gatherer) hand(table *Table) error {
	table.Format, table.Images = g.format, &Images{Shape: g.batch.Shape(), Pixels: g.batch.Pixels}
	if g.batch.Pixels = g.batch.Pixels[:0]; g.flat {
		table.Images.Shape = []int{g.batch.Width}
	}
	return g.visit(table)
}

// finish visits the last table, which has the notes.
func (g *gatherer) finish() error {
	if g.assembler == nil {
		return fault.Input("%s: the file has no rows of data; export it again", g.name)
	}
	for _, note := range g.notes {
		g.assembler.note("%s", note)
	}
	table, err := g.assembler.finish()
	if err != nil {
		return err
	}
	return g.hand(table)
}

// checkNoImages refuses data.image for what is not images. A model's own is for Bind to explain.
func (o *Options) checkNoImages(name string) error {
	if o.Image != nil && o.Schema == nil {
		return fault.Input("%s: it holds no images with a height and a width, and data.image applies only to those; remove it", name)
	}
	return nil
}

// PixelScale takes a pixel's byte to a model's input.
const PixelScale = 1.0 / 255
