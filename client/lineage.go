package client

import (
	"context"
	"io"
	"time"

	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/wire"
)

// LineageKind says what a LineageRow is.
type LineageKind string

// The kinds of row.
const (
	ModelRow  LineageKind = ledger.Model  // a round's model: in a custom job, the owner's message
	UpdateRow LineageKind = ledger.Update // a member's
	FinalRow  LineageKind = ledger.Final  // the final model
)

// LineageRow is a model or an update in a job's ledger.
type LineageRow struct {
	ID       int64
	Kind     LineageKind
	Round    int
	Time     time.Time
	Origin   string
	SHA256   string // of its content, in hex
	Metadata map[string]string
	// The last contribution and reward that were assigned to it, or nil.
	Contribution, Reward *float64
}

// Lineage returns the job's models and updates, oldest first, once it has verified them. A member gets only its own updates.
func (j *Job) Lineage(ctx context.Context) (rows []LineageRow, err error) {
	err = j.call(func() error {
		var lineage ledger.Lineage
		verified, err := j.remote.ReadLedger(ctx, j.name, io.Discard, lineage.Add)
		if err != nil {
			return err
		}
		for _, r := range lineage.Rows(verified.Head) {
			rows = append(rows, LineageRow{r.ID, LineageKind(r.Kind), r.Round, r.Time, r.Origin, r.SHA256, r.Metadata, r.Contribution, r.Reward})
		}
		return nil
	})
	return rows, err
}

// ExportLedger writes what "consort lineage export" does. After an error, what was written must not be used.
func (j *Job) ExportLedger(ctx context.Context, to io.Writer) error {
	return j.call(func() error {
		_, err := j.remote.ReadLedger(ctx, j.name, to, nil)
		return err
	})
}

// AssignContribution appends to the ledger what an update was worth. update is the ID of its Notification, or of its LineageRow.
// A later value for the same update is shown in its place, and both stay on record. It is for the owner, also after the stop.
func (j *Job) AssignContribution(ctx context.Context, update int64, value float64) error {
	return j.credit(ctx, &wire.Credit{Kind: ledger.Contribution, Update: update, Amount: value})
}

// AssignReward is AssignContribution for what the update's member is paid for it, which is not negative.
func (j *Job) AssignReward(ctx context.Context, update int64, amount float64) error {
	return j.credit(ctx, &wire.Credit{Kind: ledger.Reward, Update: update, Amount: amount})
}

func (j *Job) credit(ctx context.Context, credit *wire.Credit) error {
	return j.call(func() error {
		_, err := j.remote.Ledgers.AddCredits(ctx, &wire.AddCreditsRequest{JobId: j.name, Credits: []*wire.Credit{credit}})
		return err
	})
}
