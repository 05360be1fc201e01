// Package kerneltest runs tests on every kernel path.
package kerneltest

import (
	"os"
	"testing"

	"github.com/consort-fl/consort/internal/kernel"
)

// EachPath runs test once per path that the processor has or, when the
// environment forces a path, on that one alone, which must then exist.
func EachPath(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	paths := kernel.Paths()
	if forced := os.Getenv(kernel.PathVariable); forced != "" {
		paths = []string{forced}
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			Use(t, path)
			test(t)
		})
	}
}

// Use switches to a path until the test ends.
func Use(t testing.TB, path string) {
	t.Helper()
	before := kernel.Active()
	if err := kernel.Use(path); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = kernel.Use(before) })
}
