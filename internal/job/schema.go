package job

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/consort-fl/consort/internal/fault"
)

// schema is part of a JSON Schema, in draft 7, which every editor reads.
type schema map[string]any

// JSONSchema describes a job file for editors. It admits all that Parse does, and misses the faults that involve several sections.
func JSONSchema() json.RawMessage {
	root := schemaFor[Job]()
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "A Consort job"
	content, _ := json.Marshal(root) // it holds only what JSON can
	return content
}

func ofKind(types ...string) schema { return schema{"type": types} }

func anyOf(forms ...schema) schema { return schema{"anyOf": forms} }

func schemaFor[T any]() schema { return schemaOf(reflect.TypeFor[T]()) }

func schemaOf(t reflect.Type) schema {
	v := reflect.New(t)
	switch target := v.Interface().(type) {
	case custom:
		return target.forms()
	case choice:
		return choiceSchema(fieldsOf(v.Elem()))
	case *time.Duration:
		return schema{"type": "string", "pattern": `^\+?(([0-9.]+(ns|us|µs|μs|ms|s|m|h))+|[0-9]+d)$`, "examples": []string{"90s", "10m", "2h"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Struct:
		return structSchema(fieldsOf(v.Elem()))
	case reflect.Slice:
		return anyOf(schema{"type": "array", "items": schemaOf(t.Elem())}, schemaOf(t.Elem()))
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": anyOf(schemaOf(t.Elem()), ofKind("null"))}
	case reflect.String:
		return ofKind("string", "number", "boolean")
	case reflect.Bool:
		return ofKind("boolean")
	case reflect.Float64:
		return ofKind("number")
	}
	return ofKind("integer")
}

func (f field) schema() schema {
	s := schemaOf(f.value.Type())
	if words := f.words("oneof"); len(words) > 0 {
		s = schema{"enum": words}
	}
	if interval := f.tag.Get("range"); interval != "" {
		low, high, _ := strings.Cut(interval[1:len(interval)-1], ",")
		for bracket, text := range map[byte]string{interval[0]: low, interval[len(interval)-1]: high} {
			if bound, err := strconv.ParseFloat(text, 64); err == nil {
				s[map[byte]string{'[': "minimum", '(': "exclusiveMinimum", ']': "maximum", ')': "exclusiveMaximum"}[bracket]] = bound
			}
		}
	}
	return s
}

func structSchema(fields []field) schema {
	properties, rules, forms := schema{}, []schema{}, []schema{}
	s := schema{"type": "object", "properties": properties, "additionalProperties": false}
	ofType := func(types []string) schema {
		return schema{"properties": schema{"type": schema{"enum": types}}, "required": []string{"type"}}
	}
	for _, f := range fields {
		property, types := anyOf(f.schema(), ofKind("null")), f.words("when")
		if properties[f.key] = property; f.is("short") {
			forms = append(forms, f.schema())
		}
		if len(types) > 0 {
			property["description"] = "For the type " + fault.List(types) + "."
			others := slices.DeleteFunc(fields[0].words("oneof"), func(name string) bool { return slices.Contains(types, name) })
			rules = append(rules, schema{"if": ofType(others), "then": schema{"properties": schema{f.key: ofKind("null")}}})
		}
		if required := (schema{"required": []string{f.key}}); f.is("required") && len(types) > 0 {
			rules = append(rules, schema{"if": ofType(types), "then": required})
		} else if f.is("required") {
			rules = append(rules, required)
		}
	}
	if len(rules) > 0 {
		s["allOf"] = rules
	}
	if len(forms) == 0 {
		return s
	}
	return anyOf(append(forms, s)...)
}

func choiceSchema(fields []field) schema {
	properties := schema{}
	for _, f := range fields {
		properties[f.key] = anyOf(f.schema(), ofKind("null"))
	}
	return anyOf(schema{"enum": slices.Sorted(maps.Keys(properties))},
		schema{"type": "object", "properties": properties, "additionalProperties": false, "minProperties": 1, "maxProperties": 1})
}

func (*Categorical) forms() schema {
	return anyOf(schemaFor[[]string](), schemaFor[map[string][]string]())
}
func (*ClassWeight) forms() schema {
	return anyOf(schema{"enum": []string{balanced}}, schemaFor[map[string]float64]())
}
func (*ImageSize) forms() schema   { return schemaFor[[]int]() }
func (*Channels) forms() schema    { return schema{"enum": []any{1, 3, "1", "3"}} }
func (*Bound) forms() schema       { return ofKind("number", "string") }
func (*Paths) forms() schema       { return schemaFor[[]string]() }
func (*Part) forms() schema        { return schema{"type": "string", "pattern": `^ *[0-9]+ */ *[0-9]+ *$`} }
func (*Settings) forms() schema    { return ofKind("object") }
func (*variantList) forms() schema { return ofKind("object") }
