package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/model/sparse"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/tensor"
)

// Snapshot is a model's parameters as they travel and are checkpointed. Weights are
// in it. Trees never change once grown, so each grove is published once, and only counted here.
type Snapshot struct {
	Weights []float32 `json:"weights"`
	Base    []float64 `json:"base"`
	Groves  int       `json:"groves,omitempty"`

	Sparse     *sparse.Weights `json:"sparse,omitempty"`
	Generation uint64          `json:"generation,omitempty"` // of the shards that hold the weights instead
	SavedHash  string          `json:"-"`                    // of their last checkpoint
}

// Clone returns a snapshot that later training cannot change.
func (s Snapshot) Clone() Snapshot {
	s.Weights = slices.Clone(s.Weights)
	return s
}

// Hash identifies a snapshot without copying it: it covers the vectors' bytes, and each grove's hash. It is "" if there is no model yet.
func (s Snapshot) Hash(v fed.Values) string {
	if len(s.Weights)+len(s.Base) == 0 && s.Sparse == nil {
		return s.SavedHash
	}
	hash := sha256.New()
	if s.Sparse != nil {
		for _, t := range s.Sparse.Tensors() {
			hash.Write(t.Data)
		}
	}
	hash.Write(tensor.Bytes(s.Weights))
	hash.Write(tensor.Bytes(s.Base))
	for index := range s.Groves {
		hash.Write([]byte(groveAt(index).Hash(v)))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func groveAt(index int) fed.Shared[tree.Grove] {
	return fed.Shared[tree.Grove]{Name: fmt.Sprint("trees.", index)}
}

// AddGrove publishes a snapshot's next trees.
func (p *Plan) AddGrove(r *fed.Round, s *Snapshot, grove *tree.Grove) error {
	s.Groves++
	return groveAt(s.Groves-1).Publish(r, len(p.Census.Sites), grove)
}

// Model returns the model that a snapshot stands for.
func (p *Plan) Model(v fed.Values, s Snapshot) (*model.Model, error) {
	for len(p.groves) < s.Groves {
		grove, err := groveAt(len(p.groves)).In(v)
		if err != nil {
			return nil, err
		}
		p.groves = append(p.groves, grove)
	}
	return &model.Model{Design: p.Design, Parameters: model.Parameters{Weights: s.Weights, Sparse: s.Sparse, Base: s.Base, Groves: p.groves[:s.Groves]}}, nil
}

// Grove returns one published grove at a site. The same grove is always the same pointer.
func (s *Site) Grove(call *fed.Call, index int) (*tree.Grove, error) { return groveAt(index).At(call) }

// Model returns the model that a snapshot stands for, at a site. It is not checked.
func (s *Site) Model(call *fed.Call, snapshot *Snapshot) (*model.Model, error) {
	m := &model.Model{Design: s.Design, Parameters: model.Parameters{Weights: snapshot.Weights, Base: snapshot.Base}}
	for index := range snapshot.Groves {
		grove, err := s.Grove(call, index)
		if err != nil {
			return nil, err
		}
		m.Groves = append(m.Groves, grove)
	}
	return m, nil
}
