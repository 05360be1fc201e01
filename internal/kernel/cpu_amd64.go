package kernel

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func vectorPaths() (paths []*path) {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 {
		return nil
	}
	if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL {
		paths = append(paths, &avx512)
	}
	return append(paths, &avx2)
}

// WithoutDenormals runs f with numbers below 1e-38 treated as zero. Decaying
// moments and saturated softmaxes produce them, and many x86 processors take a
// hundred times longer over each one. The setting covers only f's goroutine.
func WithoutDenormals(f func()) {
	if active == &portable {
		f()
		return
	}
	const flushToZero, denormalsAreZero = 1 << 15, 1 << 6
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	old := swapControlWord(^uint32(0), flushToZero|denormalsAreZero)
	defer swapControlWord(0, old)
	f()
}
