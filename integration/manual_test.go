//go:build integration && linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The blocks run as if they were pasted. .ci/run calls "go test" itself.
const readersShell = `
set -e
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
go() { [ "$1" = test ] || command go -C "$ROOT" "$@"; }
`

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("..")
	check(t, err)
	for page, phrases := range map[string][]string{"README.md": {"all rows pooled", "p_yes"}, "docs/tutorial.md": {"p_yes", "Wrote", "model.safetensors"}} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			dir, address := t.TempDir(), freeAddress(t)
			check(t, os.CopyFS(filepath.Join(dir, "examples", "clinics"), os.DirFS("../examples/clinics")))
			script := fmt.Sprintf("%scd %q\n", readersShell, dir)
			for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readFile(t, filepath.Join(root, page))), -1) {
				if strings.Contains(block[1], " # ") {
					t.Errorf("zsh takes a pasted comment for arguments:\n%s", block[1])
				}
				script += strings.ReplaceAll(block[1], "127.0.0.1:7443", address)
			}
			env := []string{"ROOT=" + root, "GOBIN=" + dir, "PATH=" + dir + ":" + filepath.Dir(consortBinary(t)) + ":" + os.Getenv("PATH")}
			mustMention(t, launch(t, page, env, "bash", "-c", script).result(), phrases...)
		})
	}
}
