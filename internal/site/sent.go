package site

import (
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy"
	"github.com/consort-fl/consort/internal/wire"
)

// mostFieldBytes is how much of a reply's text a line of the log repeats.
const mostFieldBytes = 64 << 10

// mostCounts is the longest list of counts that it repeats.
const mostCounts = 100

// Sent is one thing that has left the site, or was about to when the agent stopped.
type Sent struct {
	Format int       `json:"format"`
	Time   time.Time `json:"time"`

	Membership string `json:"membership,omitempty"`
	Reason     string `json:"reason,omitempty"` // for that, or for a task's failure

	Task   string             `json:"task,omitempty"`
	Op     string             `json:"op,omitempty"`
	Bytes  int64              `json:"bytes,omitempty"`
	SHA256 string             `json:"sha256,omitempty"`
	Fields json.RawMessage    `json:"fields,omitempty"` // all but its vectors of numbers
	Counts map[string][]int64 `json:"counts,omitempty"` // those that are short lists of integers

	ShardBytes int64 `json:"shard_bytes,omitempty"` // of a task's pulls and pushes since its last such line
}

// sentLog is a job's log. A line is written before what it tells of is sent.
type sentLog struct {
	path  string
	mutex sync.Mutex
	file  *os.File
}

func (l *sentLog) add(sent Sent) (err error) {
	sent.Format, sent.Time = format, time.Now()
	line, err := json.Marshal(sent)
	if err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.file == nil {
		if l.file, err = os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
		if info, err := l.file.Stat(); err == nil && info.Size() > 0 {
			var last [1]byte
			if _, _ = l.file.ReadAt(last[:], info.Size()-1); last[0] != '\n' { // a full disk or a crash has torn that line
				line = append([]byte{'\n'}, line...)
			}
		}
	}
	if _, err = l.file.Write(append(line, '\n')); err != nil {
		_ = l.file.Close() // the first error is the one to report
		l.file = nil
	}
	return err
}

func (l *sentLog) close() error {
	if l.file == nil {
		return nil
	}
	return errors.Join(l.file.Sync(), l.file.Close())
}

// shardMeter logs a task's pulls and pushes, which are too many for a line each. The
// first is logged before it leaves, and a crash loses the count of only a few seconds.
type shardMeter struct {
	log *sentLog

	mutex  sync.Mutex
	line   Sent
	logged time.Time
}

func (m *shardMeter) begin(task *wire.Task) {
	m.line, m.logged = Sent{Task: task.Id, Op: task.Op}, time.Time{}
}

func (m *shardMeter) count(bytes int64) error {
	const every = 5 * time.Second
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.line.ShardBytes += bytes; time.Since(m.logged) < every {
		return nil
	}
	return m.flush()
}

func (m *shardMeter) flush() error {
	if m.line.ShardBytes == 0 {
		return nil
	}
	if err := m.log.add(m.line); err != nil {
		return unwritable(err)
	}
	m.line.ShardBytes, m.logged = 0, time.Now()
	return nil
}

// EachSent visits what has left the site for a job, oldest first.
func (f Folder) EachSent(id string, visit func(*Sent) error) error {
	file, err := os.Open(f.path(jobFolder, id, sentFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, 16*mostFieldBytes); lines.Scan(); {
		var sent Sent
		if err := json.Unmarshal(lines.Bytes(), &sent); sent.Format > format {
			return fault.Input("%s: %w", file.Name(), fault.Newer("log", sent.Format, format))
		} else if err != nil { // torn, so what it told of was never sent
			continue
		}
		if err := visit(&sent); err != nil {
			return err
		}
	}
	return lines.Err()
}

// Account sums up what has left the site for one job.
type Account struct {
	ID         string         `json:"id"`
	Owner      string         `json:"owner"`
	Data       string         `json:"data"`
	Received   time.Time      `json:"received"`
	Membership string         `json:"membership"`
	Ended      string         `json:"state,omitempty"` // once the job has ended
	Model      string         `json:"model,omitempty"` // the path of the final one
	Charge     *Charge        `json:"charge,omitempty"`
	Scores     *run.OwnScores `json:"scores,omitempty"` // that have stayed here
	Replies    []*Total       `json:"replies"`
	Reasons    []string       `json:"reasons,omitempty"` // the first few that it has given
}

// Total is the replies of one op.
type Total struct {
	Op    string `json:"op"`
	Sends string `json:"sends"`
	Count int    `json:"count"`
	Bytes int64  `json:"bytes"`
}

// Account sums up a job's log.
func (f Folder) Account(r *Record) (*Account, error) {
	const mostReasons = 20
	a := &Account{ID: r.ID, Owner: r.Owner, Received: r.Received, Membership: r.Membership, Ended: r.Ended, Replies: []*Total{}}
	if _, err := os.Stat(f.ModelPath(r.ID)); err == nil {
		a.Model = f.ModelPath(r.ID)
	}
	charges, err := f.Charges()
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(charges, func(c Charge) bool { return c.Job == r.ID && !c.SetAside }); at >= 0 {
		a.Charge = &charges[at]
	}
	if err := disk.ReadJSON(f.path(jobFolder, r.ID, scoresFile), "site's scores", format, &storedScores{Last: &a.Scores}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	totals, told, words := map[string]*Total{}, map[string]bool{"": true}, map[string]string{}
	if o := readOffer(r); o.err == nil {
		a.Data = o.job.Data.Name
		for _, op := range strategy.OpsOf(o.job, nil) {
			name, sends := op.Describe()
			words[name] = sends
		}
	}
	return a, f.EachSent(r.ID, func(sent *Sent) error {
		if !told[sent.Reason] && len(a.Reasons) < mostReasons {
			told[sent.Reason], a.Reasons = true, append(a.Reasons, sent.Reason)
		}
		if sent.SHA256 == "" && sent.ShardBytes == 0 {
			return nil
		}
		if totals[sent.Op] == nil {
			totals[sent.Op] = &Total{Op: sent.Op, Sends: words[sent.Op]}
			a.Replies = append(a.Replies, totals[sent.Op])
		}
		if totals[sent.Op].Bytes += sent.Bytes + sent.ShardBytes; sent.SHA256 != "" {
			totals[sent.Op].Count++
		}
		return nil
	})
}
