package run

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/consort-fl/consort/internal/disk"
)

// BoardFile is a run's TensorBoard events, which it finds by "tfevents" in the name.
const BoardFile = "events.out.tfevents.consort"

// Board writes a run's records as TensorBoard events. The step is the round, and
// the wall time is the job's clock, so that "relative" shows virtual time.
type Board struct {
	Dir string

	began time.Time
	last  int // the round that it has written
}

// Add appends a record while the run goes on. Finish replaces the file, so an error here costs nothing.
func (b *Board) Add(record *Record) {
	if b.began.IsZero() || record.Round <= b.last {
		_ = os.MkdirAll(b.Dir, 0o777)
		_ = b.rewrite(record.Round) // a resumed run has earlier rounds
	}
	if file, err := os.OpenFile(filepath.Join(b.Dir, BoardFile), os.O_WRONLY|os.O_APPEND, 0o666); err == nil {
		_, _ = file.Write(b.appendRecord(nil, record))
		b.last = record.Round
		_ = file.Close()
	}
}

// Finish writes all rounds, from the folder's metrics.
func (b *Board) Finish() error { return b.rewrite(math.MaxInt) }

// rewrite replaces the file by as much as it can read of the rounds before one.
func (b *Board) rewrite(before int) error {
	lines, err := os.ReadFile(filepath.Join(b.Dir, MetricsFile))
	content := b.head()
	for line := range bytes.Lines(lines) {
		var record Record
		if err = json.Unmarshal(line, &record); err != nil || record.Round >= before {
			break
		}
		content = b.appendRecord(content, &record)
	}
	return errors.Join(err, disk.ReplaceWith(filepath.Join(b.Dir, BoardFile), content))
}

// The fields of TensorFlow's Event, Summary and Summary.Value.
const (
	eventWallTime, eventStep, eventVersion, eventSummary = 1, 2, 3, 5
	summaryValue                                         = 1
	valueTag, valueScalar                                = 1, 2
)

func appendField(to []byte, field protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), content)
}

func (b *Board) event(seconds float64, step int) []byte {
	event := protowire.AppendFixed64(protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type), math.Float64bits(float64(b.began.Unix())+seconds))
	return protowire.AppendVarint(protowire.AppendTag(event, eventStep, protowire.VarintType), uint64(step))
}

func (b *Board) head() []byte {
	if b.began.IsZero() {
		b.began = time.Now()
	}
	return appendFramed(nil, appendField(b.event(0, 0), eventVersion, []byte("brain.Event:2")))
}

func (b *Board) appendRecord(to []byte, r *Record) []byte {
	scalars := map[string]float64{
		"total/updates": float64(r.Updates), "total/seconds": r.SimulatedSeconds,
		"total/bytes_up": float64(r.BytesUp), "total/bytes_down": float64(r.BytesDown),
	}
	if r.Staleness != nil {
		scalars["total/dropped_updates"] = float64(r.Staleness.Dropped)
	}
	earlier := map[string]float64{}
	r.eachFigure(func(group string, round int, values map[string]float64) {
		into := scalars
		if round != r.Round {
			into = earlier
		}
		for name, value := range values {
			into[group+"/"+name] = value
		}
	})
	to = b.appendScalars(to, r.SimulatedSeconds, r.Round, scalars)
	return b.appendScalars(to, r.SimulatedSeconds, r.ScoredRound, earlier)
}

func (b *Board) appendScalars(to []byte, seconds float64, step int, scalars map[string]float64) []byte {
	if len(scalars) == 0 {
		return to
	}
	var summary []byte
	for _, tag := range slices.Sorted(maps.Keys(scalars)) {
		value := protowire.AppendTag(appendField(nil, valueTag, []byte(tag)), valueScalar, protowire.Fixed32Type)
		summary = appendField(summary, summaryValue, protowire.AppendFixed32(value, math.Float32bits(float32(scalars[tag]))))
	}
	return appendFramed(to, appendField(b.event(seconds, step), eventSummary, summary))
}

// appendFramed adds a TFRecord: its length and its content, each with a masked checksum.
func appendFramed(to, content []byte) []byte {
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(content))), content} {
		sum := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		to = binary.LittleEndian.AppendUint32(append(to, part...), (sum>>15|sum<<17)+0xa282ead8)
	}
	return to
}
