package job

import (
	"reflect"
	"strings"
)

// Inherit takes the data rules and layers of the model that the job starts from.
// The job may repeat them, but the weights would be meaningless under others.
func (j *Job) Inherit(rules Rules, modelType string, layers []Layer) error {
	const advice = "differs from the model in model.from; leave it out to take the model's, or start without model.from"
	if j.Model.Type != modelType {
		return j.Errorf("model.type", "is %s, but model.from holds a model of type %s; make them agree", j.Model.Type, modelType)
	}
	if j.Model.Layers != nil && len(j.Model.Layers)+len(layers) > 0 && !reflect.DeepEqual(j.Model.Layers, layers) {
		return j.Errorf("model.layers", advice)
	}
	j.Model.Layers = layers
	if err := j.checkInheritedLayers(); err != nil {
		return err
	}
	theirs := fieldsOf(reflect.ValueOf(&rules).Elem())
	for i, ours := range fieldsOf(reflect.ValueOf(&j.Data.Rules).Elem()) {
		switch {
		case isEmpty(ours.value):
			ours.value.Set(theirs[i].value)
		case ours.key == "header": // says only how this job's files are laid out
		case ours.key == "label" && strings.EqualFold(j.Data.Label, rules.Label):
		case !reflect.DeepEqual(ours.value.Interface(), theirs[i].value.Interface()):
			return j.Errorf("data."+ours.key, advice)
		}
	}
	return nil
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || !v.CanInt() && v.Kind() != reflect.Pointer && v.Len() == 0
}
