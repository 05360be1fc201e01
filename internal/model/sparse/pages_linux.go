package sparse

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/consort-fl/consort/internal/tensor"
)

// preferHugePages spares a large table a walk of the page tables for nearly every key.
func preferHugePages(words []float32) {
	const worthwhile = 4 << 20
	if memory, page := tensor.Bytes(words), os.Getpagesize(); len(memory) >= worthwhile {
		memory = memory[-uintptr(unsafe.Pointer(&memory[0]))%uintptr(page):]
		_ = unix.Madvise(memory[:len(memory)/page*page], unix.MADV_HUGEPAGE) // it is only advice
	}
}
