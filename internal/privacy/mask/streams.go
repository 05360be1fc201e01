package mask

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"encoding/binary"
	"slices"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/parallel"
	"github.com/consort-fl/consort/internal/tensor"
)

// stream is a mask: the words of AES-256 in counter mode, to be added or subtracted.
type stream struct {
	key       []byte
	subtracts bool
}

// pairStream is the mask that one site adds for a peer, and that the peer subtracts.
// With the task in its key, sites that were given different models leave masks that never cancel.
func pairStream(agreed []byte, sum, task, site, peer string) stream {
	return stream{derive(agreed, digest("pair mask", sum, task, min(site, peer), max(site, peer))), site > peer}
}

func selfStream(secret []byte, task string) stream {
	return stream{key: derive(secret, digest("self mask", task))}
}

func agreementKey(secret []byte, purpose string) *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(derive(secret, purpose)) // any 32 bytes are one
	return key
}

func agree(own *ecdh.PrivateKey, theirs []byte) ([]byte, error) {
	key, err := ecdh.X25519().NewPublicKey(theirs)
	if err != nil {
		return nil, err
	}
	return own.ECDH(key)
}

const (
	blockWords   = 1024 // which stay in the first cache while every stream passes over them
	stretchWords = 64 * blockWords
)

var zeros [8 * blockWords]byte

func apply(words []int64, streams []stream, threads int) {
	ciphers := make([]cipher.Block, len(streams))
	for i, s := range streams {
		ciphers[i], _ = aes.NewCipher(s.key) // derive gives its length
	}
	parallel.Chunks(threads, len(words), stretchWords, func(from, to int) {
		var counter [aes.BlockSize]byte
		binary.BigEndian.PutUint64(counter[8:], uint64(8*from/aes.BlockSize))
		sources := make([]cipher.Stream, len(streams))
		for i := range sources {
			sources[i] = cipher.NewCTR(ciphers[i], counter[:])
		}
		random := make([]int64, blockWords)
		bytes := tensor.Bytes(random)
		for block := range slices.Chunk(words[from:to], blockWords) {
			for i, source := range sources {
				source.XORKeyStream(bytes, zeros[:])
				if streams[i].subtracts {
					kernel.SubtractWords(block, random)
				} else {
					kernel.AddWords(block, random)
				}
			}
		}
	})
}
