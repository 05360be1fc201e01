package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/consort-fl/consort/internal/fault"
)

func TestEverySavedFormIsTheSameJob(t *testing.T) {
	const content = "name: Zürich/😀\nmodel:\n  type: linear\n  l2: 0.00001\nstop: {rounds: 3}\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(content, "\n", "\r\n"))
		return encoded
	}
	for name, saved := range map[string]string{
		"JSON":              `{"name":"Zürich/😀","model":{"type":"linear","l2":1e-05},"stop":{"rounds":3,"time":null}}`,
		"JSON with tabs":    "{\n\t\"name\": \"Zürich/😀\",\n\t\"model\": {\n\t\t\"type\": \"linear\", \"l2\": 1E-5\n\t},\n\t\"stop\": {\"rounds\": 3.0}\n}\n",
		"JSON with escapes": `{"name": "Z\u00fcrich\/\ud83d\ude00", "model": {"type": "linear", "l2": 1e-05}, "stop": {"rounds": 3}}`,
		"byte-order mark":   "\ufeff" + content,
		"CRLF":              strings.ReplaceAll(content, "\n", "\r\n"),
		"UTF-16":            utf16(unicode.LittleEndian),
		"UTF-16 big-endian": utf16(unicode.BigEndian),
		"document markers":  "# a comment\n---\n" + content + "---\n",
		"version directive": "%YAML 1.2\n---\n" + content,
	} {
		t.Run(name, func(t *testing.T) { same(t, "job", mustParse(t, saved), mustParse(t, content)) })
	}
}

func TestWhatIsNotAJobFileIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	var keys strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&keys, "k%d: {}, ", i)
	}
	for _, c := range []struct{ name, content, beginning, advice string }{
		{"an open bracket", linear + "stop: {rounds: 3\n", "not valid YAML", "check the indentation, brackets and quotes"},
		{"tabs", "model:\n\ttype: linear\n", "not valid YAML: line 2", "spaces, not tabs"},
		{"no-break spaces", "name:\u00a0x\n" + linear, "not valid YAML: line 2", "no-break spaces"},
		{"Windows-1252", linear + "name: Z\xfcrich\n", "not valid YAML", "save the file as UTF-8"},
		{"two documents", linear + "---\n" + linear, "holds more than one YAML document", "remove the ---"},
		{"data", "age,label\n1,0\n", "not a job file", "YAML mapping"},
		{"a list", "- model: linear\n", "not a job file", "YAML mapping"},
		{"too large", linear + strings.Repeat("#", MaxFileBytes), "larger than the 4 MB", "a data file?"},
		{"an alias bomb", bomb, "its values", "past the limit"},
		{"an alias of itself", "model: &m {type: *m}", "its values", "past the limit"},
		{"deep nesting", "name: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "its values", "past the limit"},
		{"settings times overrides", linear + "local: {" + keys.String() + "}\nmembers: {overrides: {" + keys.String() + "}}", "its values", "past the limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := parse(c.content)
			refused(t, err, "job.yaml: "+c.beginning)
			if !strings.Contains(err.Error(), c.advice) {
				t.Errorf("%q lacks %q", err, c.advice)
			}
		})
	}
}

func TestTenThousandSitesWithOverridesFit(t *testing.T) {
	var sites, overrides strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&sites, "    s%d: {train: s%d.csv}\n", i, i)
		fmt.Fprintf(&overrides, "    s%d: {local: {batch_size: %d}}\n", i, i+1)
	}
	j := mustParse(t, averaged+"local: {epochs: 2, optimizer: {type: adam, learning_rate: 1}}\n"+
		"simulate:\n  sites:\n"+sites.String()+"members:\n  overrides:\n"+overrides.String())
	same(t, "files", len(j.Files()), 10_000)
	same(t, "the last batch size", j.LocalAt("s9999").BatchSize, 10_000)
}

func TestPaths(t *testing.T) {
	dir, dataDir, elsewhere := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "test.csv")
	path := filepath.Join(dir, "study.v2.yaml")
	content := fmt.Sprintf("model: {type: linear, from: m}\ndata: {version: v3}\nsimulate: {train: {inputs: '{version}/x', labels: y}, test: %q}", elsewhere)
	if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.WriteFile(filepath.Join(dir, "m"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for option, base := range map[string]string{"": dir, dataDir: dataDir} {
		j, err := Load(path, Options{DataDir: option})
		if err != nil {
			t.Fatal(err)
		}
		same(t, "name", j.Name, "study.v2")
		same(t, "files", j.Files(), []string{filepath.Join(base, "v3", "x"), filepath.Join(base, "y"), elsewhere, filepath.Join(dir, "m")})
	}
	_, err := Load(path+"x", Options{})
	refused(t, err, path+"x: no such file")
	_, err = Load(dir, Options{})
	refused(t, err, dir+": ")
}

// FuzzParse holds that any content is refused as the user's fault, or is a job that can be written and read again.
func FuzzParse(f *testing.F) {
	f.Add(everyKey, "model.layers.0.conv2d.kernel=3")
	f.Add(averaged, "local.optimizer.type=adam")
	f.Add(`{"model": {"type": "network"}, "simulate": {"train": "a", "partition": "dirichlet"}}`, "seed=null")
	f.Add("model: forest\nlocal: {class_weight: balanced}", "model.features_per_split=3")
	f.Add(averaged+"local: &l {optimizer: adamw}\nmembers: {overrides: {a: {local: *l}, b: }}", "data={use: [a]}")
	f.Fuzz(func(t *testing.T, content, set string) {
		for _, sets := range [][]string{nil, {set}} {
			if j, err := parse(content, sets...); err == nil {
				loadsBack(t, j)
			} else if !errors.Is(err, fault.ErrInput) {
				t.Fatalf("not an input error: %v", err)
			}
		}
	})
}
