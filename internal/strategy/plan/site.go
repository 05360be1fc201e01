package plan

import (
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model"
)

// Site is the plan as one site sees it.
type Site struct {
	Design *model.Design
	Rows   map[data.Split][]Rows // Train has at most one part

	classRows []int64
}

// Rows is some rows of one file, ready for the model.
type Rows struct {
	*data.Encoded
	Index []int32
}

// Training returns the site's training rows, which may be none.
func (s *Site) Training() Rows {
	if parts := s.Rows[data.Train]; len(parts) > 0 {
		return parts[0]
	}
	return Rows{}
}

// At returns the plan at the site of a call.
func At(call *fed.Call) (*Site, error) {
	a, err := agreement.At(call)
	if err != nil {
		return nil, err
	}
	type designKey struct{ schema *data.Schema }
	design, err := fed.Memo(call, designKey{a.Schema}, func() (*model.Design, error) { return model.NewDesign(call.Job, a.Schema) })
	if err != nil {
		return nil, err
	}
	rows, err := encode(call, a.Schema, a.Schema)
	return &Site{Design: design, Rows: rows, classRows: a.ClassRows}, err
}

// encode binds a site's rows to a schema, which version must identify. An external
// site's rows all count as test rows.
func encode(call *fed.Call, schema *data.Schema, version any) (map[data.Split][]Rows, error) {
	files, err := call.Data(schema)
	if err != nil {
		return nil, err
	}
	rows := map[data.Split][]Rows{}
	for _, split := range data.AllSplits {
		file := files[split]
		if file.Len() == 0 {
			continue
		}
		type key struct {
			table   *data.Table // simulated sites may share one
			version any
		}
		encoded, err := fed.Memo(call, key{file.Table, version}, func() (*data.Encoded, error) { return schema.Bind(file.Table) })
		if err != nil {
			return nil, err
		}
		parts := data.Splits{split: file}
		if slices.Contains(call.Job.Members.External, call.Site) {
			parts = data.Splits{data.Test: file}
		} else if split == data.Train {
			parts = holdOut(call, schema, encoded, files)
		}
		for split, part := range parts {
			if part.Len() > 0 {
				rows[split] = append(rows[split], Rows{encoded, part.Index})
			}
		}
	}
	return rows, nil
}

func holdOut(call *fed.Call, schema *data.Schema, encoded *data.Encoded, files data.Splits) data.Splits {
	h := call.Job.Data.Holdout
	if _, own := files[data.Validation]; own {
		h.Validation = 0
	}
	if _, own := files[data.Test]; own {
		h.Test = 0
	}
	if h.Validation == 0 && h.Test == 0 {
		return data.Splits{data.Train: files[data.Train]}
	}
	type key struct{ site, classes string }
	splits, _ := fed.Memo(call, key{call.Site, fmt.Sprintf("%q", schema.Classes)}, func() (data.Splits, error) {
		return encoded.HoldOut(files[data.Train].Index, h, call.Site), nil
	})
	return splits
}

// ClassWeights returns the weight of each class, or nil if the job sets none.
// Balanced weights come from the rows of all sites, so they are the same everywhere.
func (s *Site) ClassWeights(setting *job.ClassWeight) []float64 {
	if !setting.IsSet() {
		return nil
	}
	classes := s.Design.Schema.Classes
	weights := slices.Repeat([]float64{1}, len(classes))
	for name, weight := range setting.Of {
		weights[classIndex(classes, name)] = weight
	}
	if setting.Balanced {
		for k, rows := range s.classRows {
			weights[k] = float64(total(s.classRows)) / float64(int64(len(classes))*max(1, rows))
		}
	}
	return weights
}

func classIndex(classes []string, name string) int {
	return slices.IndexFunc(classes, func(class string) bool { return data.ValueKey(class) == data.ValueKey(name) })
}
