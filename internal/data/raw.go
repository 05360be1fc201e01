package data

import (
	"fmt"
	"math"

	"github.com/consort-fl/consort/internal/tensor"
)

// Trees and exact regression take columns as they are. A raw column is a feature, one byte of an image, or one index of sparse rows.

// Slots is the number of values that a categorical feature can take: its categories, then "other". A number has none.
func (f *Feature) Slots() int {
	if !f.Categorical {
		return 0
	}
	return len(f.Categories) + 1
}

// RawColumns describes each raw column.
func (s *Schema) RawColumns() []Feature {
	stem, first := "pixel", 1
	if s.Sparse != nil {
		stem, first = "index", 0
	} else if s.Image == nil {
		return s.Features
	}
	columns := make([]Feature, tensor.Size(s.InputShape()))
	for i := range columns {
		columns[i] = Feature{Name: fmt.Sprint(stem, first+i), Scaling: Scaling{Scale: 1}}
	}
	return columns
}

// Raw writes one raw column of some rows: a number, a category's slot, or NaN where it is missing.
func (e *Encoded) Raw(dst []float32, column int, rows []int32) {
	dst = dst[:len(rows)]
	if images := e.table.Images; images != nil {
		for i, row := range rows {
			dst[i] = float32(images.Pixels[int(row)*e.width+column]) * PixelScale
		}
		return
	}
	if e.table.Sparse != nil {
		e.rawSparse(dst, uint32(column), rows)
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
