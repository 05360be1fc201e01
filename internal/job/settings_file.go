package job

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/consort-fl/consort/internal/fault"
)

// Decode reads another file of settings by the rules and tags of a job file, and reports all of its faults at once.
// check may add those that involve more than one key.
func Decode(path string, content []byte, into any, check func(errorf func(key, format string, args ...any))) error {
	if len(content) > MaxFileBytes {
		return fault.Input("%s: larger than the limit of %d MB; is it a data file?", path, MaxFileBytes>>20)
	}
	root, err := parseYAML(content)
	if err != nil {
		return fault.Input("%s: %w", path, err)
	}
	d := newDecoder(origin{file: path})
	d.value(reflect.ValueOf(into).Elem(), root, "")
	check(func(key, format string, args ...any) {
		if !d.failedWithin(key) {
			d.errorf(key, format, args...)
		}
	})
	return d.err()
}

// Scalar writes text so that YAML reads it back as that text.
func Scalar(text string) string {
	content, _ := yaml.Dump(&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}, yaml.WithLineWidth(-1))
	return string(content[:len(content)-1])
}

// HasFileName reports whether a name ends as a job file's does.
func HasFileName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
