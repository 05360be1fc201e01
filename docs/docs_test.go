// These tests hold the manual to the code.
package docs

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/consort-fl/consort/internal/cli"
	"github.com/consort-fl/consort/internal/job"
)

var update = flag.Bool("update", false, "write commands.md anew")

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r", "")
}

func pages(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range []string{"../*.md", "../*/*.md", "../examples/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			texts[path] = read(t, path)
		}
	}
	return texts
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	unlinked  = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), isAnchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	paths, _ := filepath.Glob("*.md")
	for _, path := range paths {
		if !strings.Contains(read(t, "../README.md"), "(docs/"+path+")") {
			t.Errorf("it lacks %s", path)
		}
	}
}

func TestShownCommandsAndFlagsExist(t *testing.T) {
	call, flagName, checked := regexp.MustCompile("(?m)(?:^|`|\\$\\(|-- |bin/|^  )consort ([a-z][^\n`|>#)]*)"), regexp.MustCompile(` \[?--([a-z-]+)`), 0
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	for page, text := range pages(t) {
		for _, match := range call.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			if regexp.MustCompile(`^[a-z -]+ 1$`).MatchString(match[1]) { // a signed text's first field
				continue
			}
			command, rest, err := root.Find(strings.Fields(match[1]))
			if checked++; err != nil || command.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z]+$`).MatchString(rest[0]) {
				t.Errorf("%s: there is no command consort %s", page, match[1])
				continue
			}
			for _, name := range flagName.FindAllStringSubmatch(match[1], -1) {
				if command.Flag(name[1]) == nil && name[1] != "help" {
					t.Errorf("%s: %s has no --%s", page, command.CommandPath(), name[1])
				}
			}
		}
	}
	if checked < 100 {
		t.Errorf("found only %d commands", checked)
	}
}

func TestEveryJobKeyAndValueIsDocumented(t *testing.T) {
	reference := read(t, "job-file.md")
	for _, match := range link.FindAllStringSubmatch(reference, -1) {
		if strings.HasSuffix(match[1], ".md") {
			reference += read(t, match[1])
		}
	}
	code := strings.Join(regexp.MustCompile("(?s)```.*?```|`[^`]+`").FindAllString(reference, -1), " ")
	words := regexp.MustCompile(`\w+`).FindAllString(code, -1)
	var visit func(parent string, node any)
	visit = func(parent string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, inner := range node {
				if parent == "properties" {
					visit("enum", key)
				}
				visit(key, inner)
			}
		case []any:
			for _, inner := range node {
				visit(parent, inner)
			}
		case string:
			if parent == "enum" && !slices.Contains(words, node) {
				words = append(words, node)
				t.Errorf("%s is neither in job-file.md nor in a page that it links to", node)
			}
		}
	}
	var schema any
	if err := json.Unmarshal(job.JSONSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	visit("", schema)
}

const commandsOpening = `# Commands

This page is generated from each command's help by ` + "`go test ./docs -update`." + `

Results go to standard output, and progress and errors to standard error. The exit status is 0 when the work is done, 1 if it has failed or was cancelled,
and 2 if the call, the job file or the data is wrong. ` + "`consort completion bash`, `zsh`, `fish` or `powershell` prints a script for that shell, and its `--help` says where to put it.\n"

func describe(page *strings.Builder, command *cobra.Command) {
	plain := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`, "\n", " ")
	if command.HasParent() && (command.HasAvailableLocalFlags() || !command.HasSubCommands()) {
		about := command.Long
		if about == "" {
			about = command.Short + "."
		}
		if command.Flag("profile") != nil && command.Name() != "login" {
			about += " It takes `--profile` and `--ca-file`, as `login` does."
		}
		if command.InheritedFlags().Lookup("dir") != nil {
			about += " It takes `--dir`, as `" + command.Parent().Name() + "` does."
		}
		fmt.Fprintf(page, "\n## %s %s\n\n%s\n", command.Parent().CommandPath(), command.Use, about)
	}
	header := "\n| Flag | Does |\n|---|---|\n"
	if !command.HasParent() {
		header = "\n| Flag of every command | Does |\n|---|---|\n"
	}
	isConnected := command.LocalFlags().Lookup("profile") != nil
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "version" || isConnected && command.Name() != "login" && (flag.Name == "profile" || flag.Name == "ca-file") {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		fmt.Fprintf(page, "%s| `%s` | %s |\n", header, name, plain.Replace(usage))
		header = ""
	})
	for _, inner := range command.Commands() {
		if !inner.Hidden {
			describe(page, inner)
		}
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(commandsOpening)
	if describe(&page, cli.Commands()); *update {
		if err := os.WriteFile("commands.md", []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, "commands.md") != page.String() {
		t.Error("it is not; run go test ./docs -update")
	}
}
