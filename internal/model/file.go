package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/network"
	"github.com/consort-fl/consort/internal/model/tree"
	"github.com/consort-fl/consort/internal/tensor"
)

// FileName is a model's name in a run folder.
const FileName = "model.safetensors"

// MaxFileBytes is a little over the largest model: tensor.MaxValues in float64.
const MaxFileBytes = 16 << 30

const (
	formatVersion = 1
	formatKey     = "consort.format"
	designKey     = "consort.model"
)

// File returns the model as safetensors.
func (m *Model) File() (tensor.File, error) {
	tensors := m.tensors()
	if !allFinite(tensors) {
		return tensor.File{}, errors.New("the model's weights are not finite")
	}
	stored := *m.widened()
	if m.HasTrainer() {
		stored.Schema = nil
	}
	design, err := json.Marshal(&stored)
	metadata := map[string]string{formatKey: strconv.Itoa(formatVersion), designKey: string(design)}
	return tensor.File{Metadata: metadata, Tensors: tensors}, err
}

func (m *Model) tensors() []tensor.Tensor {
	if m.trees != nil {
		return append(tree.Merge(m.Groves).Tensors(), tensor.Of(baseTensor, m.Base))
	}
	if m.HasTrainer() {
		return m.exportTensors()
	}
	if m.IsSparse() {
		return m.sparseWeights().Tensors()
	}
	return m.network.Export(m.Weights)
}

func allFinite(tensors []tensor.Tensor) bool {
	return !slices.ContainsFunc(tensors, func(t tensor.Tensor) bool { return !t.Finite() })
}

// SHA256 identifies the learned parameters, whatever their names.
func (m *Model) SHA256() string {
	hash := sha256.New()
	for _, t := range m.tensors() {
		hash.Write(t.Data)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Parse reads a model file's content.
func Parse(content []byte) (*Model, error) {
	file, err := tensor.Parse(content)
	if err != nil {
		return nil, err
	}
	version, err := strconv.Atoi(file.Metadata[formatKey])
	if err != nil || version < 1 {
		return nil, errors.New("it is safetensors, but was not written by Consort")
	}
	if version > formatVersion {
		return nil, fault.Newer("model", version, formatVersion)
	}
	m := &Model{Design: &Design{}}
	if err := json.Unmarshal([]byte(file.Metadata[designKey]), m.Design); err != nil {
		return nil, fmt.Errorf("its description is damaged: %w", err)
	}
	if err := m.checkDesign(); err != nil {
		return nil, fmt.Errorf("its description is damaged: %s", err.Error())
	}
	switch {
	case m.trees != nil:
		err = m.importTrees(file)
	case m.HasTrainer():
		err = m.importTensors(file)
	case m.IsSparse():
		err = m.importSparse(file)
	default:
		m.Weights, err = m.network.Import(file)
	}
	if err != nil {
		return nil, err
	}
	if !allFinite(file.Tensors) {
		return nil, errors.New("some of its weights are not finite")
	}
	return m, nil
}

func (d *Design) checkDesign() error {
	if d.HasTrainer() {
		return d.arrange()
	}
	if d.Schema == nil || d.Type != job.Network && d.Type != job.Linear && !job.HasTrees(d.Type) {
		return fmt.Errorf("it has no schema, or the unknown type %s", fault.Quote(d.Type))
	}
	if len(d.Layers) > network.MaxLayers { // first, since checking a layer takes far more memory than its text
		return fmt.Errorf("its %d layers are past the limit of %d", len(d.Layers), network.MaxLayers)
	}
	if d.Type != job.Network && len(d.Layers) > 0 {
		return fmt.Errorf("a %s model cannot have layers", d.Type)
	}
	if d.Schema.Task() == job.Binary && (d.Threshold <= 0 || d.Threshold >= 1) {
		return fmt.Errorf("its threshold of %g is not between 0 and 1", d.Threshold)
	}
	if d.Loss != "" && d.Loss != job.Hinge && d.Loss != job.Squared {
		return fmt.Errorf("it has the unknown loss %s", fault.Quote(d.Loss))
	}
	if err := errors.Join(d.Schema.Check(), job.CheckLayers(d.Layers)); err != nil {
		return err
	}
	return d.build(false)
}
