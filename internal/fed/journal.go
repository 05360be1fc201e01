package fed

import (
	"errors"
	"slices"
)

// Entry is one line of a Step's journal: something that running the Step again might not repeat.
type Entry struct {
	Round int       `json:"round"`
	Kind  entryKind `json:"kind"`

	Roster  []string `json:"roster,omitempty"`
	Hash    string   `json:"hash,omitempty"`
	Event   *Event   `json:"event,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	Bytes   int64    `json:"bytes,omitempty"`
	Usage   *Usage   `json:"usage,omitempty"`
}

type entryKind string

const (
	rosterEntry  entryKind = "roster"
	taskEntry    entryKind = "task"    // the hash of a task, before it is submitted
	eventEntry   entryKind = "event"   // an arrival or a time-out
	replyEntry   entryKind = "reply"   // whether a reply was taken, and its size
	attemptEntry entryKind = "attempt" // all before it is void, except what it used
)

// errReplayDiffers means that a Step has not repeated its journal, as after an upgrade or on another processor.
var errReplayDiffers = errors.New("the round no longer matches its journal")

// journal records a Step, or replays what an earlier run recorded and then goes on recording.
type journal struct {
	store   Store
	round   int
	attempt int
	replay  []Entry
}

// openJournal picks up the last attempt at a round, and returns what the ones before it used.
func openJournal(store Store, round int, entries []Entry) (j *journal, used *Usage) {
	j = &journal{store: store, round: round}
	for _, entry := range slices.DeleteFunc(entries, func(e Entry) bool { return e.Round != round }) {
		if j.replay = append(j.replay, entry); entry.Kind == attemptEntry {
			j.attempt, j.replay, used = j.attempt+1, nil, entry.Usage
		}
	}
	return j, used
}

// observe returns the next recorded entry or, past the end of the record, has live fill in a new one and stores it.
func (j *journal) observe(kind entryKind, live func(*Entry) error) (Entry, error) {
	if len(j.replay) > 0 {
		entry := j.replay[0]
		if j.replay = j.replay[1:]; entry.Kind != kind {
			return Entry{}, errReplayDiffers
		}
		return entry, nil
	}
	entry := Entry{Round: j.round, Kind: kind}
	if err := live(&entry); err != nil {
		return Entry{}, err
	}
	return entry, j.store.Append(entry)
}

func (j *journal) newAttempt(used Usage) error {
	j.attempt, j.replay = j.attempt+1, nil
	return j.store.Append(Entry{Round: j.round, Kind: attemptEntry, Usage: &used})
}
