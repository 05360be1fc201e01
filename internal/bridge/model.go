package bridge

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"runtime"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/tensor"
)

// modelFields describe the caller's content: a model file, and then some rows, unless the call's Path holds those.
// Rows come as cells and not as delimited text, so that nothing about them has to be guessed.
type modelFields struct {
	ModelName  string `json:"model_name"` // for messages
	ModelBytes int64  `json:"model_bytes"`

	Labels string `json:"labels"` // the file that goes with an IDX file
	Rows   int    `json:"rows"`
	// Image is the shape of each row's pixels, which come first. Columns name the cells of the JSON array that each row then has.
	Image   []int    `json:"image"`
	Columns []string `json:"columns"`
	Sparse  bool     `json:"sparse"` // the rows are LibSVM text instead
}

// rowsName stands where a message would name a file.
const rowsName = "rows"

func (c *call) onModel(ctx context.Context) (any, error) {
	content := c.content(ctx)
	file := make([]byte, c.ModelBytes)
	if _, err := io.ReadFull(content, file); err != nil {
		return nil, err
	}
	m, err := model.Parse(file)
	switch {
	case errors.Is(err, fault.ErrInput):
		return nil, fault.Input("%s: %w", c.ModelName, err)
	case err != nil:
		return nil, fault.Input("%s: cannot be read as a model: %w; use the %s of a finished run, or copy it again", c.ModelName, err, model.FileName)
	case c.Op == "check_model":
		return nil, nil
	case m.HasTrainer():
		return nil, model.ErrNeedsTrainer
	}
	rows := model.File{Source: job.Source{Inputs: job.Paths{c.Path}, Labels: c.Labels}}
	if c.Path == "" {
		rows.Read = func(o data.Options) (*data.Table, error) { return c.table(bufio.NewReader(content), o) }
	}
	if c.Op == "evaluate" {
		metrics, notes, err := m.Evaluate(ctx, rows, runtime.GOMAXPROCS(0))
		return object{"notes": notes, "metrics": metrics}, err
	}
	return c.predict(ctx, m, rows)
}

// predict writes each row as float64: its value, or else its class's place and then the probabilities.
func (c *call) predict(ctx context.Context, m *model.Model, rows model.File) (any, error) {
	places := map[string]float64{}
	for place, class := range m.Schema.Classes {
		places[class] = float64(place)
	}
	var notes []string
	var row []byte
	err := c.streaming(ctx, func(ctx context.Context, w io.Writer) (err error) {
		notes, err = m.PredictSource(ctx, rows, runtime.GOMAXPROCS(0), func(p model.Prediction) error {
			if p.Probabilities != nil {
				p.Value = places[p.Class]
			}
			row = binary.LittleEndian.AppendUint64(row[:0], math.Float64bits(p.Value))
			for _, probability := range p.Probabilities {
				row = binary.LittleEndian.AppendUint64(row, math.Float64bits(probability))
			}
			_, err := w.Write(row)
			return err
		})
		return err
	})
	return object{"notes": notes}, err
}

func (c *call) table(rows io.Reader, o data.Options) (*data.Table, error) {
	if c.Sparse {
		text, err := io.ReadAll(rows)
		if err != nil {
			return nil, err
		}
		o.Format = job.LibSVM
		return data.Parse(rowsName, text, o)
	}
	var images *data.Images
	if c.Image != nil {
		images = &data.Images{Shape: c.Image, Pixels: make([]byte, c.Rows*tensor.Size(c.Image))}
		if _, err := io.ReadFull(rows, images.Pixels); err != nil {
			return nil, err
		}
	}
	cells, decoder := make([][]string, c.Rows), json.NewDecoder(rows)
	for i := range cells {
		cells[i] = make([]string, 0, len(c.Columns))
		if err := decoder.Decode(&cells[i]); err != nil {
			return nil, err
		}
	}
	table, err := data.FromCells(rowsName, c.Columns, cells, o)
	if err != nil || images == nil {
		return table, err
	}
	if table.Blank > 0 {
		return nil, fault.Input("%s: %d of the images have a blank label; leave them out", rowsName, table.Blank)
	}
	table.Images = images
	return table, nil
}
