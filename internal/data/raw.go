package data

import (
	"fmt"
	"math"

	"github.com/consort-fl/consort/internal/tensor"
)

// Trees and exact regression take columns as they are. A raw column is a feature, or one byte of an image.

// Slots is the number of values that a categorical feature can take: its categories, then "other". A number has none.
func (f *Feature) Slots() int {
	if !f.Categorical {
		return 0
	}
	return len(f.Categories) + 1
}

// RawColumns describes each raw column.
func (s *Schema) RawColumns() []Feature {
	if s.Image == nil {
		return s.Features
	}
	pixels := make([]Feature, tensor.Size(s.Image))
	for i := range pixels {
		pixels[i] = Feature{Name: fmt.Sprint("pixel", i+1), Scaling: Scaling{Scale: 1}}
	}
	return pixels
}

// Raw writes one raw column of some rows: a number, a category's slot, or NaN where it is missing.
func (e *Encoded) Raw(dst []float32, column int, rows []int32) {
	dst = dst[:len(rows)]
	if images := e.table.Images; images != nil {
		for i, row := range rows {
			dst[i] = float32(images.Pixels[int(row)*e.width+column]) * (1.0 / 255)
		}
		return
	}
	c := &e.columns[column]
	if numbers := c.Numbers; !c.Categorical {
		for i, row := range rows {
			dst[i] = numbers[row]
		}
		return
	}
	for i, row := range rows {
		if dst[i] = float32(c.slot(row)); dst[i] < 0 {
			dst[i] = float32(math.NaN())
		}
	}
}
