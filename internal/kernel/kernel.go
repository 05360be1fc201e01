// Package kernel holds the vector kernels that training spends its time in.
//
// Each kernel has a pure-Go twin, which is both its specification and its
// fallback. The widest path that the processor supports is chosen at start.
// Paths round differently, but each is deterministic: a result never depends
// on alignment, blocking or the number of cores.
package kernel

import (
	"fmt"
	"strings"
)

//go:generate go run -C generate . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg kernel
//go:generate go run -C generate ./neon

// PathVariable names the environment variable that forces a path.
const PathVariable = "CONSORT_KERNEL"

// path is one implementation of every kernel. The elementwise ones take whole
// vectors only; their twins finish the rest.
type path struct {
	name    string
	lanes   int          // a power of two
	strips  []stripFuncs // by rows-1; none on the portable path
	runs    []tileFuncs  // by vectors-1; likewise
	dots    []dotFunc    // by rows-1; likewise
	bins    [2][]binFunc // by words-1 and columns-1; likewise
	largest largestFunc  // likewise

	// Only on x86.
	siftPairs siftFunc // for whole vectors of strips of two rows, all side by side, and up to mostPairSteps
	ones      onesFunc
	deal      func(x, ones, zeros []uint64, sides []uint8) int
	drain     func(dst *int64, x *[Drained]int64) uint64

	mix        func(y, x []float32, keep, add float32)
	scaledDiff func(dst, x, y []float32, scale float32)
	gate       func(dst, x, sign []float32, slope float32)
	adapt      func(w, squares, direction, gradient []float32, keep, add, rate, eps float32)
	adadelta   func(w, squares, moves, gradient []float32, keep, add, rate, eps float32)
	widen      func(dst []float32, x []byte, scale float32)
	finite     func(x []float32) bool
	zeroUnless func(x []float32, kept []uint32)

	addWords, subtractWords func(y, x []int64)
}

var portable = path{
	name: "go", lanes: 1,
	mix: mix, scaledDiff: scaledDiff, gate: gate,
	adapt: adapt, adadelta: adadelta, widen: widen, finite: finite, zeroUnless: zeroUnless,
	addWords: addWords, subtractWords: subtractWords,
}

var (
	supported = append(vectorPaths(), &portable)
	active    = supported[0]
)

// Paths lists the paths that this processor can run, fastest first.
func Paths() []string {
	names := make([]string, len(supported))
	for i, p := range supported {
		names[i] = p.name
	}
	return names
}

// Active names the path in use.
func Active() string { return active.name }

// Use switches to the named path; the empty name means the fastest.
// No kernel may be running, unless that path is in use already.
func Use(name string) error {
	for _, p := range supported {
		if p.name == name || name == "" {
			if active != p {
				active = p
			}
			return nil
		}
	}
	return fmt.Errorf("this processor has no kernel path %q; it has %s", name, strings.Join(Paths(), ", "))
}

// WholeVectors rounds n up to whole vectors of the path in use.
func WholeVectors(n int) int { return whole(n + active.lanes - 1) }

// whole rounds n down to whole vectors.
func whole(n int) int { return n &^ (active.lanes - 1) }

const maxLanes = 16

var maskLanes = func() (lanes [3 * maxLanes]int32) {
	for i := range maxLanes {
		lanes[maxLanes+i] = -1
	}
	return lanes
}()

// firstLanes and lastLanes point at a vector with n lanes set.
func firstLanes(n int) *int32 { return &maskLanes[2*maxLanes-n] }
func lastLanes(n int) *int32  { return &maskLanes[maxLanes-active.lanes+n] }

// nextStrip says how many of the remaining rows to take, at most limit. The
// last two strips share their rows evenly, since a thin one leaves the
// multipliers idle.
func nextStrip(remaining, limit int) int {
	switch {
	case remaining <= limit:
		return remaining
	case remaining < 2*limit:
		return (remaining + 1) / 2
	}
	return limit
}
