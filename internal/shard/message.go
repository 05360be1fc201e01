package shard

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/model/sparse"
	"github.com/consort-fl/consort/internal/tensor"
)

// Dial connects a site to each of its job's shards.
type Dial func(ctx context.Context, site string, generation uint64) ([]Link, error)

// Link is a worker's connection to one shard.
type Link interface {
	// Send does not wait for the shard. Neither a message nor its reply may be changed afterwards.
	Send(ctx context.Context, m *Message) Pending
	// Close says that the task is over, for whatever reason.
	Close()
}

// Pending waits for a message's reply.
type Pending func(ctx context.Context) (*Reply, error)

// Kind says what a message is for.
type Kind uint16

// The kinds.
const (
	Resume Kind = iota // asks how far the worker has come in the stretch
	Train
	Read // only pulls, in order to score
)

// Depth is how many of a worker's messages are under way at once. With two, a pull travels while the batch before it is computed.
func Depth(consistency string) int {
	if consistency == job.Sync {
		return 1
	}
	return 2
}

// Message number n of a stretch pulls the keys of batch n, and pushes the gradient
// of batch n-Depth, whose keys the shard has kept. A repeat gets the first one's reply.
type Message struct {
	Header
	Keys     []uint32
	Gradient sparse.Vector // summed over the rows
}

// Header is the start of a message as it travels.
type Header struct {
	Kind       Kind
	Generation uint64
	Stretch    int64
	Number     uint32
	Rows       uint32
	Loss       float64 // summed over the rows
}

// Reply holds the weights of a message's keys.
type Reply struct {
	Done    uint32 // how many of the worker's messages the shard has taken
	Weights sparse.Vector
}

// Limits on one message.
const (
	MaxValues       = 1 << 24 // its keys times the model's outputs
	MaxMessageBytes = 8*MaxValues + 1<<16
)

const (
	formatVersion = 1
	wordBytes     = 4
)

// A frame is its version, a header, the lengths of three vectors of 32-bit words, and those. All is little-endian.
type frame[H any] struct {
	Version uint16
	Header  H
	Lengths [3]uint32
}

var messageFrame, replyFrame = int64(binary.Size(frame[Header]{})), int64(binary.Size(frame[uint32]{}))

func sizeOf(keys []uint32, v sparse.Vector) int64 {
	return wordBytes * int64(len(keys)+len(v.Bias)+len(v.Values))
}

// Size is the length of what Reader yields.
func (m *Message) Size() int64 { return messageFrame + sizeOf(m.Keys, m.Gradient) }

// Size is the length of what Reader yields.
func (r *Reply) Size() int64 { return replyFrame + sizeOf(nil, r.Weights) }

// Reader yields the message as it travels.
func (m *Message) Reader() io.Reader { return encode(m.Header, m.Keys, m.Gradient) }

// Reader yields the reply as it travels.
func (r *Reply) Reader() io.Reader { return encode(r.Done, nil, r.Weights) }

func encode[H any](header H, keys []uint32, v sparse.Vector) io.Reader {
	head, _ := binary.Append(nil, binary.LittleEndian, frame[H]{formatVersion, header, [3]uint32{uint32(len(keys)), uint32(len(v.Bias)), uint32(len(v.Values))}})
	readers := []io.Reader{bytes.NewReader(head)}
	for _, words := range [][]uint32{keys, tensor.Cast[uint32](v.Bias), tensor.Cast[uint32](v.Values)} {
		readers = append(readers, bytes.NewReader(tensor.Bytes(words)))
	}
	return io.MultiReader(readers...)
}

// ReadMessage is the reverse of Message.Reader.
func ReadMessage(r io.Reader) (m *Message, err error) {
	m = &Message{}
	m.Header, m.Keys, m.Gradient, err = decode[Header](r)
	return m, err
}

// ReadReply is the reverse of Reply.Reader.
func ReadReply(r io.Reader) (reply *Reply, err error) {
	reply = &Reply{}
	reply.Done, _, reply.Weights, err = decode[uint32](r)
	return reply, err
}

// ErrMalformed matches a message or a reply that is whole, but wrong.
var ErrMalformed = errors.New("the message is malformed")

func decode[H any](r io.Reader) (header H, keys []uint32, v sparse.Vector, err error) {
	var f frame[H]
	if err := binary.Read(r, binary.LittleEndian, &f); err != nil {
		return header, nil, v, err
	}
	if f.Version > formatVersion {
		return header, nil, v, fmt.Errorf("%w: %w", ErrMalformed, fault.Newer("message", int(f.Version), formatVersion))
	}
	if f.Version == 0 {
		return header, nil, v, fmt.Errorf("%w: it has no version", ErrMalformed)
	}
	if max(f.Lengths[0], f.Lengths[2]) > MaxValues || f.Lengths[1] > maxOutputs {
		return header, nil, v, fmt.Errorf("%w: it is past the limit of %d keys or values", ErrMalformed, MaxValues)
	}
	var vectors [3][]uint32
	for i, length := range f.Lengths {
		if vectors[i], err = readWords(r, int(length)); err != nil {
			return header, nil, v, err
		}
	}
	return f.Header, vectors[0], sparse.Vector{Bias: tensor.Cast[float32](vectors[1]), Values: tensor.Cast[float32](vectors[2])}, nil
}

// readWords takes memory as the words come, and not on the frame's say alone.
func readWords(r io.Reader, length int) (words []uint32, err error) {
	const atFirst, growth = 1 << 18, 8
	for have := 0; have < length && err == nil; have = len(words) {
		next := min(length, max(atFirst, growth*have))
		words = slices.Grow(words, next-have)[:next]
		_, err = io.ReadFull(r, tensor.Bytes(words[have:]))
	}
	return words, err
}
