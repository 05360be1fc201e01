package job

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/consort-fl/consort/internal/fault"
)

const (
	linear   = "model: linear\n"
	network  = "model: network\n"
	averaged = linear + "strategy: fedavg\n" // takes the keys of local, which newton refuses
)

func parse(content string, sets ...string) (*Job, error) {
	return Parse("job.yaml", []byte(content), Options{Set: sets})
}

func mustParse(t testing.TB, content string, sets ...string) *Job {
	t.Helper()
	j, err := parse(content, sets...)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, content)
	}
	return j
}

func same[T any](t testing.TB, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.IgnoreUnexported(Job{}))...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// refused checks that err is the user's to fix, and has exactly one line for each beginning.
func refused(t testing.TB, err error, beginnings ...string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInput) {
		t.Fatalf("got %v, want an input error: %q", err, beginnings)
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != len(beginnings) {
		t.Fatalf("got:\n%v\nwant %d lines: %q", err, len(beginnings), beginnings)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, beginnings[i]) {
			t.Errorf("got  %s\nwant %s", line, beginnings[i])
		}
	}
}
