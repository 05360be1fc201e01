package sim

import (
	"os"

	"github.com/consort-fl/consort/internal/fed"
)

func (s *store) statePath(version fed.TaskID) string { return s.path(stateDir, version.String()) }

// SaveState implements fed.States. The writer syncs the file if a checkpoint comes to name it.
func (s *store) SaveState(_ string, version fed.TaskID, state *fed.Message) error {
	s.mutex.Lock()
	s.states[version] = false
	s.mutex.Unlock()
	return os.WriteFile(s.statePath(version), state.Bytes(), 0o666)
}

// LoadState implements fed.States.
func (s *store) LoadState(_ string, version fed.TaskID) (*fed.Message, error) {
	return readMessage(s.statePath(version))
}

// sortStates returns the versions that must be synced before a checkpoint is
// written, and those that can go once it is. Versions from later rounds stay.
func (s *store) sortStates(c *fed.Checkpoint) (unsynced, dead []fed.TaskID) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for version, synced := range s.states {
		switch needed, wanted := c.States[version]; {
		case needed && !synced:
			unsynced, s.states[version] = append(unsynced, version), true
		case !wanted && version.Round < c.Round:
			dead = append(dead, version)
			delete(s.states, version)
		}
	}
	return unsynced, dead
}
