// Package seed derives independent random streams from a job's seed.
package seed

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// Stream returns a generator that depends on its arguments and on nothing else,
// so no draw is affected by core count, arrival order or a restart.
func Stream(seed int64, round int, site, purpose string) *rand.Rand {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %d:%s %s", seed, round, len(site), site, purpose))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}

// Shuffle puts items in a random order.
func Shuffle[T any](random *rand.Rand, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
