package sim

import (
	"encoding/json"

	"github.com/consort-fl/consort/internal/fed"
)

// memoryStore is the store of a run that is never resumed.
type memoryStore struct {
	fed.MemoryStates
	last *fed.Checkpoint
}

func (*memoryStore) Load() (*fed.Checkpoint, []fed.Entry, error) { return nil, nil, nil }

func (s *memoryStore) Last() (*fed.Checkpoint, error) { return s.last, nil }

func (*memoryStore) Append(fed.Entry) error { return nil }

func (s *memoryStore) Commit(c *fed.Checkpoint, _ []json.RawMessage) error {
	s.KeepFor(c)
	s.last = c.Detached()
	return nil
}
