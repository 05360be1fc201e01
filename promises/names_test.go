package promises

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/consort-fl/consort/internal/cli"
	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/value"
)

var promise = flag.Bool("promise", false, "add the names that are new to the lists")

const module = "github.com/consort-fl/consort"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type lister func(format string, args ...any)

func TestNames(t *testing.T) {
	for file, find := range map[string]func(*testing.T, lister){"go.txt": goNames, "protobuf.txt": protobufNames, "commands.txt": commandNames, "job.txt": jobKeys, "fields.txt": fieldNames} {
		t.Run(file, func(t *testing.T) {
			var present []string
			find(t, func(format string, args ...any) { present = append(present, fmt.Sprintf(format+"\n", args...)) })
			content, err := os.ReadFile(file)
			check(t, err)
			promised := slices.Collect(strings.Lines(strings.ReplaceAll(string(content), "\r", "")))
			if broken := without(promised, present); len(broken) > 0 {
				t.Errorf("these promises are broken:\n%s", strings.Join(broken, ""))
			}
			if added := without(present, promised); *promise {
				check(t, os.WriteFile(file, []byte(strings.Join(without(append(promised, added...), nil), "")), 0o666))
			} else if len(added) > 0 {
				t.Errorf("these are new; if they are to last, see README.md:\n%s", strings.Join(added, ""))
			}
		})
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool { return slices.Contains(others, line) })
}

func goNames(t *testing.T, list lister) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
		check(t, err)
		return os.Open(strings.TrimSpace(string(file)))
	})
	for _, path := range []string{module, module + "/client"} {
		pkg, err := compiled.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			listObject(list, pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
}

func listObject(list lister, owner string, object types.Object) {
	if !object.Exported() {
		return
	}
	name := owner + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		list("%s const %s = %s", name, spell(object.Type()), object.Val())
	case *types.TypeName:
		if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
			list("%s struct", name)
			for field := range fields.Fields() {
				listObject(list, name, field)
			}
		} else {
			list("%s type %s", name, spell(object.Type().Underlying()))
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			listObject(list, name, method.Obj())
		}
	default:
		list("%s %s", name, spell(object.Type()))
	}
}

// spell leaves out the names of parameters, which no caller sees.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for v := range tuple.Variables() {
				variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(variables...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func protobufNames(_ *testing.T, list lister) {
	var listMessages func(protoreflect.MessageDescriptors)
	listMessages = func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			message := messages.Get(i)
			list("%s message", message.FullName())
			for j := range message.Fields().Len() {
				field := message.Fields().Get(j)
				kind := field.Kind().String()
				if field.Message() != nil {
					kind = string(field.Message().FullName())
				}
				list("%s = %d %s %s presence=%v", field.FullName(), field.Number(), field.Cardinality(), kind, field.HasPresence())
			}
			listMessages(message.Messages())
		}
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("consort.v1", func(file protoreflect.FileDescriptor) bool {
		if path.Base(file.Path()) == "dashboard.proto" {
			return true
		}
		listMessages(file.Messages())
		for i := range file.Services().Len() {
			for j, methods := 0, file.Services().Get(i).Methods(); j < methods.Len(); j++ {
				list("%s(%s) %s", methods.Get(j).FullName(), methods.Get(j).Input().Name(), methods.Get(j).Output().Name())
			}
		}
		return true
	})
}

var flagKinds = map[string]string{"bool": "switch", "stringArray": "repeated"}

func commandNames(_ *testing.T, list lister) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Hidden {
			return
		}
		list("%s takes %d", command.CommandPath(), len(strings.Fields(command.Use))-1-strings.Count(command.Use, "["))
		command.InheritedFlags() // which adds them to its own
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden {
				return
			}
			for _, word := range cli.WordsOf(flag) {
				list("--%s = %s", flag.Name, word)
			}
			if list("%s --%s %s", command.CommandPath(), flag.Name, cmp.Or(flagKinds[flag.Value.Type()], "value")); flag.Shorthand != "" {
				list("%s -%s is --%s", command.CommandPath(), flag.Shorthand, flag.Name)
			}
		})
		for _, inner := range command.Commands() {
			visit(inner)
		}
	}
	visit(cli.Commands())
}

type schema struct {
	Type                 any
	Enum                 []any
	Description          string
	AnyOf                []*schema
	Items                *schema
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage
}

// fieldNames lists the keys of site.yaml, and of the JSON that is written for other programs.
func fieldNames(t *testing.T, list lister) {
	var visit func(key string, t reflect.Type)
	visit = func(key string, t reflect.Type) {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice:
			visit(key, t.Elem())
		case reflect.Map:
			visit(key+".*", t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
					visit(key, field.Type)
				} else if name != "" && name != "-" {
					list("%s.%s", key, name)
					visit(key+"."+name, field.Type)
				}
			}
		}
	}
	for name, value := range map[string]any{
		"site.yaml ": site.Config{}, "summary.json ": run.Summary{}, "metrics.jsonl ": run.Record{}, "stats.json ": run.Stats{}, "value.json ": value.Result{},
		"ledger entry ": ledger.Entry{}, "site pending ": site.Review{}, "site log ": site.Account{}, "inspect ": data.Inspection{},
	} {
		visit(name, reflect.TypeOf(value))
	}
	releases, _ := filepath.Glob("stored/*.zip")
	for _, release := range releases {
		content, err := os.ReadFile(release)
		check(t, err)
		list("%s is %x", filepath.ToSlash(release), sha256.Sum256(content))
	}
	for _, name := range metric.Names {
		list("metric %s", name)
	}
}

func jobKeys(t *testing.T, list lister) {
	var visit func(key string, s *schema)
	visit = func(key string, s *schema) {
		if kind := strings.Trim(fmt.Sprint(s.Type), "[]"); s.Type != nil && kind != "null" {
			list("%s: %s", key, kind)
		}
		for _, value := range s.Enum {
			list("%s = %v", key, value)
		}
		if types, some := strings.CutPrefix(s.Description, "For the type "); some {
			for kind := range strings.SplitSeq(strings.TrimSuffix(types, "."), ", ") {
				list("%s applies to %s", key, kind)
			}
		}
		for _, form := range s.AnyOf {
			visit(key, form)
		}
		for name, inner := range s.Properties {
			visit(key+"."+name, inner)
		}
		if s.Items != nil {
			visit(key, s.Items)
		}
		if values := new(schema); json.Unmarshal(s.AdditionalProperties, values) == nil {
			visit(key+".*", values)
		}
	}
	root := new(schema)
	check(t, json.Unmarshal(job.JSONSchema(), root))
	visit("job", root)
}
