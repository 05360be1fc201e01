package fed

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
)

// Store keeps a job's journal and its last checkpoint.
//
// Where sites and timing can differ between runs, Commit must be durable before it returns,
// and an entry must be stored before any later task reaches a site. A host that repeats exactly
// may lose any tail of them, since running on from an earlier checkpoint gives the same result.
type Store interface {
	// Load returns the last checkpoint, or nil, and the entries appended since.
	Load() (*Checkpoint, []Entry, error)
	// Last returns the checkpoint that was last loaded or committed, or nil.
	Last() (*Checkpoint, error)
	Append(entry Entry) error
	// Commit stores a checkpoint and adds the records, all or nothing. It ends the journal.
	// The head shares the strategy's vectors, so only a Detached checkpoint outlasts the call.
	Commit(checkpoint *Checkpoint, records []json.RawMessage) error
}

// Checkpoint is a job between two Steps.
type Checkpoint struct {
	Head  *Message
	Blobs map[string]*Message // by hash; most outlast many checkpoints

	Round   int // the next one
	Records int // how many there are up to here
	// States holds each version of site state that is still wanted: true if a
	// task may start from it, false if an open task may yet save it.
	States map[TaskID]bool
	// Accepted lists the tasks whose replies the Step took, in that order. It is for Commit, and is not in Head.
	Accepted []TaskID
}

// Detached returns a copy that never changes.
func (c Checkpoint) Detached() *Checkpoint {
	c.Head = c.Head.snapshot()
	return &c
}

const checkpointVersion = 1

// books is the runtime's own part of a checkpoint.
type books struct {
	Format   int  `json:"format"`
	Round    int  `json:"round"`
	Sequence int  `json:"sequence,omitempty"` // of the round's next task
	Done     bool `json:"done"`
	Records  int  `json:"records"`
	Usage
	Events int64             `json:"events"`
	States map[string]TaskID `json:"states"` // the accepted version, by site
	Missed map[string]int    `json:"missed"`
	Turns  map[string]int    `json:"turns,omitempty"` // training tasks by site, in a private job

	open       map[TaskID]*openTask
	shared     map[string]*Message // replaced, never changed, since tasks hold it
	sharedHash uint64
	kept       map[string]*Message
}

// head is what Checkpoint.Head encodes. Messages are named by hash.
type head struct {
	Books  *books            `json:"books"`
	Open   []storedTask      `json:"open"`
	Shared map[string]string `json:"shared"`
	Kept   map[string]string `json:"kept"`
}

type storedTask struct {
	Task   openTask          `json:"task"`
	Input  string            `json:"input"`
	Shared map[string]string `json:"shared"`
}

// headWith is the head and the strategy's state, which share one message.
type headWith struct {
	Runtime  json.RawMessage `json:"runtime"`
	Strategy any             `json:"strategy"`
}

func newBooks() *books {
	return &books{Format: checkpointVersion, States: map[string]TaskID{}, Missed: map[string]int{}, Turns: map[string]int{}, open: map[TaskID]*openTask{}}
}

// checkpoint names a simulation's inputs by their fingerprints. Nothing else needs their hashes, which would take a tenth of an asynchronous job's time.
func (b *books) checkpoint(state any, isSimulated bool) (*Checkpoint, error) {
	blobs := map[string]*Message{}
	keepAs := func(name string, m *Message) string {
		blobs[name] = m
		return name
	}
	keep := func(m *Message) string { return keepAs(m.Hash(), m) }
	keepInput := keep
	if isSimulated {
		keepInput = func(m *Message) string { return keepAs(m.fingerprint(), m) }
	}
	h := head{Books: b, Shared: mapValues(b.shared, keep), Kept: mapValues(b.kept, keep)}
	for _, id := range slices.SortedFunc(maps.Keys(b.open), TaskID.Compare) {
		task := b.open[id]
		h.Open = append(h.Open, storedTask{*task, keepInput(task.Input), mapValues(task.Shared, keep)})
	}
	runtime, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	message, err := Encode(&headWith{runtime, state})
	if err != nil {
		return nil, fmt.Errorf("the strategy's state cannot be saved: %w", err)
	}
	return h.checkpoint(message, blobs), nil
}

func (h *head) checkpoint(message *Message, blobs map[string]*Message) *Checkpoint {
	c := &Checkpoint{Head: message, Blobs: blobs, Round: h.Books.Round, Records: h.Books.Records, States: map[TaskID]bool{}}
	for _, version := range h.Books.States {
		c.States[version] = true
	}
	for _, open := range h.Open {
		if c.States[open.Task.ID] = false; open.Task.State != nil {
			c.States[*open.Task.State] = true
		}
	}
	return c
}

func parseHead(message *Message) (*head, error) {
	var outer headWith
	h := &head{Books: newBooks()}
	if err := json.Unmarshal([]byte(message.file.Metadata[fieldsKey]), &outer); err != nil {
		return nil, err
	}
	err := json.Unmarshal(outer.Runtime, h)
	if h.Books != nil && h.Books.Format > checkpointVersion {
		return nil, fault.Newer("checkpoint", h.Books.Format, checkpointVersion)
	}
	return h, err
}

func (h *head) blobs() []string {
	hashes := slices.AppendSeq(slices.Collect(maps.Values(h.Shared)), maps.Values(h.Kept))
	for _, open := range h.Open {
		hashes = slices.AppendSeq(append(hashes, open.Input), maps.Values(open.Shared))
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// CheckpointBlobs returns the hashes that a checkpoint's Head names.
func CheckpointBlobs(content []byte) ([]string, error) {
	message, err := ParseMessage(content)
	if err != nil {
		return nil, err
	}
	h, err := parseHead(message)
	if err != nil {
		return nil, err
	}
	return h.blobs(), nil
}

// ParseCheckpoint rebuilds a checkpoint from its Head, and a function that finds its blobs.
func ParseCheckpoint(content []byte, blob func(hash string) (*Message, error)) (*Checkpoint, error) {
	message, err := ParseMessage(content)
	if err != nil {
		return nil, err
	}
	h, err := parseHead(message)
	if err != nil {
		return nil, err
	}
	blobs := map[string]*Message{}
	for _, hash := range h.blobs() {
		if blobs[hash], err = blob(hash); err != nil {
			return nil, err
		}
		if blobs[hash].Hash() != hash && blobs[hash].fingerprint() != hash {
			return nil, fmt.Errorf("the blob %s has changed", hash)
		}
	}
	return h.checkpoint(message, blobs), nil
}

// restore returns the runtime's books, and fills in the strategy's state.
func (c *Checkpoint) restore(state any) (*books, error) {
	h, err := parseHead(c.Head)
	if err != nil {
		return nil, err
	}
	blob := func(hash string) *Message { return c.Blobs[hash] }
	b := h.Books
	b.shared, b.kept = mapValues(h.Shared, blob), mapValues(h.Kept, blob)
	b.sharedHash = hashShared(b.shared)
	for _, stored := range h.Open {
		stored.Task.Input, stored.Task.Shared = blob(stored.Input), mapValues(stored.Shared, blob)
		stored.Task.sharedHash = hashShared(stored.Task.Shared)
		b.open[stored.Task.ID] = &stored.Task
	}
	return b, c.Head.snapshot().Decode(&headWith{Strategy: state}) // the strategy will write to its vectors
}

func mapValues[From, To any](from map[string]From, convert func(From) To) map[string]To {
	to := make(map[string]To, len(from))
	for key, value := range from {
		to[key] = convert(value)
	}
	return to
}
