package bridge

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/remote"
)

type customFields struct {
	Profile string `json:"profile"`
	CAFile  string `json:"ca_file"`
	// Wait is a client's patience, or a time-out. Without it there is no limit.
	Wait *time.Duration `json:"wait"`

	Job        string            `json:"job"`
	Topology   client.Topology   `json:"topology"`
	Definition []byte            `json:"definition"`
	Allowed    []string          `json:"allowed"`
	Account    string            `json:"account"`
	Metadata   map[string]string `json:"metadata"`
	MessageID  string            `json:"id"`
	Round      int               `json:"round"`
	Entry      int64             `json:"entry"`
	Entries    []int64           `json:"entries"`
	Amount     float64           `json:"amount"`
}

func (c *call) wait() time.Duration {
	if c.Wait == nil {
		return client.Forever
	}
	return *c.Wait
}

// open returns the profile's full path, so that commands use the same one wherever the caller moves.
func (c *call) open() (any, error) {
	path, err := remote.ProfilePath(c.Profile)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	opened, err := client.Open(path, &client.Options{CAFile: c.CAFile, Patience: c.wait(), Log: slog.New(warnings{bridge: c.bridge})})
	if err != nil {
		return nil, err
	}
	c.bridge.client.Store(opened)
	return object{"profile": path, "account": opened.Account()}, nil
}

// warnings passes the client's on, as lines of their own.
type warnings struct {
	bridge *bridge
	attrs  []slog.Attr
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.bridge, append(attrs, w.attrs...)}
}

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	record.AddAttrs(w.attrs...)
	record.Attrs(func(attr slog.Attr) bool {
		parts = append(parts, fmt.Sprint(attr.Key, ": ", attr.Value))
		return true
	})
	return w.bridge.send(object{"warning": strings.Join(parts, "; ")})
}

// onClient has an op for each method of the client. Results keep the names of its fields.
func (c *call) onClient(ctx context.Context) (any, error) {
	account := c.bridge.client.Load()
	if account == nil {
		return nil, fault.Input("the call %s is not known, or has come before a profile was opened", fault.Quote(c.Op))
	}
	job := account.Job(c.Job)
	switch c.Op {
	case "create":
		_, err := account.CreateCustomJob(ctx, client.Spec{Name: c.Job, Topology: c.Topology, Definition: c.Definition, Allowed: c.Allowed})
		return nil, err
	case "jobs":
		return account.CustomJobs(ctx)
	case "info":
		return job.Info(ctx)
	case "join":
		return nil, job.Join(ctx)
	case "leave":
		return nil, job.Leave(ctx)
	case "expel":
		return nil, job.Expel(ctx, c.Account)
	case "members":
		return job.Members(ctx)
	case "send", "stop":
		return c.sendMessage(ctx, job)
	case "receive":
		return c.receive(ctx, job)
	case "download":
		return nil, c.download(ctx)
	case "acknowledge":
		return nil, c.acknowledge(ctx, job)
	case "assign_contribution":
		return nil, job.AssignContribution(ctx, c.Entry, c.Amount)
	case "assign_reward":
		return nil, job.AssignReward(ctx, c.Entry, c.Amount)
	case "lineage":
		return job.Lineage(ctx)
	case "export_ledger":
		return nil, c.writing(ctx, job.ExportLedger)
	case "download_model":
		return nil, c.writing(ctx, job.DownloadModel)
	case "delete_model":
		return nil, job.DeleteModel(ctx)
	case "grant_model":
		return nil, job.GrantModel(ctx, c.Account)
	case "withdraw_model":
		return nil, job.WithdrawModel(ctx, c.Account)
	}
	return nil, fault.Input("the call %s is not known; install the package and the binary of one release", fault.Quote(c.Op))
}

func (c *call) sendMessage(ctx context.Context, job *client.Job) (id int64, err error) {
	err = c.reading(ctx, func(payload io.ReadSeeker) (err error) {
		message := client.Message{Payload: payload, Metadata: c.Metadata, ID: c.MessageID, To: c.Account, Round: c.Round}
		if c.Op == "stop" {
			return job.Stop(ctx, message)
		}
		id, err = job.Send(ctx, message)
		return err
	})
	return id, err
}

// mail names a notification.
type mail struct {
	job string
	id  int64
}

func (c *call) receive(ctx context.Context, job *client.Job) (*client.Notification, error) {
	n, err := job.ReceiveAfter(ctx, c.Entry, c.wait())
	if err == nil && n.Size > 0 {
		c.bridge.received.Store(mail{c.Job, n.ID}, n)
	}
	return n, err
}

func (c *call) acknowledge(ctx context.Context, job *client.Job) error {
	if err := job.Acknowledge(ctx, c.Entries...); err != nil {
		return err
	}
	for _, id := range c.Entries {
		if n, held := c.bridge.received.Load(mail{c.Job, id}); held && n.(*client.Notification).Kind != client.JobStopped { // the final model stays
			c.bridge.received.Delete(mail{c.Job, id})
		}
	}
	return nil
}

type acknowledgedError int64

func (id acknowledgedError) Error() string {
	return fmt.Sprintf("notification %d is no longer in this account's mailbox; read a payload before acknowledging it", int64(id))
}

func (acknowledgedError) Unwrap() error { return client.ErrNotFound }

func (c *call) download(ctx context.Context) error {
	n, held := c.bridge.received.Load(mail{c.Job, c.Entry})
	switch {
	case held:
		return c.writing(ctx, n.(*client.Notification).Download)
	case c.Size == 0:
		return c.writing(ctx, func(context.Context, io.Writer) error { return nil })
	}
	return acknowledgedError(c.Entry)
}
