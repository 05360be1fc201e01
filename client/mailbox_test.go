package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/consort-fl/consort/client"
)

func TestNotificationStaysUntilItIsAcknowledged(t *testing.T) {
	c := newJob(t, client.Star, "ann", "bob")
	first, second, third := c.send("olga", saying("same")), c.send("olga", saying("same")), c.send("olga", saying("other"))
	held := c.next("ann")
	c.want([]int64{held.ID, c.next("ann").ID, must(c.as("ann").ReceiveAfter(c.ctx, first, 0)).ID}, []int64{first, first, second})
	c.wantError(failure(c.as("ann").ReceiveAfter(c.ctx, third, 0)), client.ErrTimedOut)
	for range 2 {
		c.ok(c.as("ann").Acknowledge(c.ctx, third, first, 999))
	}
	c.ok(c.as("olga").Stop(c.ctx, client.Message{}))
	c.wantMail("ann", "round_started olga 2 same", "job_stopped olga 3")
	c.wantError(failure(held.Bytes(c.ctx)), client.ErrNotFound)
	c.wantStored(3)
	c.wantMail("bob", "round_started olga 1 same", "round_started olga 2 same", "round_started olga 3 other", "job_stopped olga 3")
	c.wantStored(0)
}

func TestMessageWithAnIDIsStoredOnce(t *testing.T) {
	c := newJob(t, client.Star, "ann", "bob")
	message := func(text string) client.Message {
		return client.Message{ID: "round 1", Payload: strings.NewReader(text)}
	}
	var tries errgroup.Group
	olga, ids := c.as("olga"), make([]int64, 4)
	for i := range ids {
		tries.Go(func() (err error) {
			ids[i], err = olga.Send(c.ctx, message("a"))
			return err
		})
	}
	c.ok(tries.Wait())
	c.want(ids, []int64{3, 3, 3, 3})
	c.wantMail("ann", "round_started olga 1 a")
	c.wantMail("bob", "round_started olga 1 a")
	c.want([]int64{c.send("olga", message("a")), c.send("ann", message("a")), c.send("bob", message("a"))}, []int64{3, 4, 5})
	c.wantMail("ann")

	withMetadata, toOne := message("a"), message("a")
	withMetadata.Metadata, toOne.To = map[string]string{"k": ""}, "ann"
	for _, other := range []client.Message{message("b"), withMetadata, toOne} {
		c.wantError(failure(olga.Send(c.ctx, other)), client.ErrIDReused)
	}
	c.wantError(olga.Stop(c.ctx, message("a")), client.ErrIDReused)
	for range 2 {
		c.ok(olga.Stop(c.ctx, client.Message{ID: "end", Payload: strings.NewReader("final")}))
	}
	c.want(c.send("ann", message("a")), int64(4))
	c.want(len(c.lineage("olga")), 4)
	c.wantStored(3)
}

func TestManySendsAtOnceAllArriveInTheLedgersOrder(t *testing.T) {
	const count = 300 // more than a sender's unfinished uploads, and than a page of the ledger
	c := newJob(t, client.Star, "ann")
	var sends errgroup.Group
	ann, ids := c.as("ann"), make([]int64, count)
	for i := range ids {
		sends.Go(func() (err error) {
			ids[i], err = ann.Send(c.ctx, saying(fmt.Sprint(i)))
			return err
		})
	}
	c.ok(sends.Wait())
	want := make([]string, count)
	for i, id := range ids {
		want[id-2] = fmt.Sprint("member_updated ann 0 ", i)
	}
	c.wantMail("olga", want...)
	c.want(len(c.lineage("ann")), count)
}

func TestPayloadsOfAnySizeArriveWhole(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	for _, size := range []int64{0, 1, 64<<10 + 1, 9<<20 + 1} {
		content := must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), size)))
		payload := bytes.NewReader(content)
		must(payload.Seek(size/2, io.SeekStart)) // it is sent from its start all the same
		c.send("ann", client.Message{Payload: payload})
		n := c.next("olga")
		if got := must(n.Bytes(c.ctx)); n.Size != size || !bytes.Equal(got, content) {
			t.Errorf("%d bytes arrive as %d others, said to be %d", size, len(got), n.Size)
		}
		c.ok(c.as("olga").Acknowledge(c.ctx, n.ID))
	}
}

// fickle is a payload whose content changes whenever it is read.
type fickle struct {
	*strings.Reader
	reads byte
}

func (f *fickle) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if f.reads++; n > 0 {
		p[0] = f.reads
	}
	return n, err
}

type unseekable struct{ io.Reader }

func (unseekable) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }

func TestPayloadThatCannotBeReadTwiceIsRefused(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	changing := struct{ io.ReadSeeker }{&fickle{Reader: strings.NewReader("abc")}} // without its WriteTo
	for _, payload := range []io.ReadSeeker{changing, unseekable{strings.NewReader("abc")}} {
		c.wantError(failure(c.as("ann").Send(c.ctx, client.Message{Payload: payload})), client.ErrInput)
	}
	c.wantMail("olga")
}

func TestMetadataIsKeptExactlyUpToItsLimits(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	keys := func(count int) map[string]string {
		metadata := map[string]string{}
		for i := range count {
			metadata[fmt.Sprint(i)] = ""
		}
		return metadata
	}
	for i, metadata := range []map[string]string{{"": "<b>\x1b[2J\"\\\n\u2028\ufffd é\x7f"}, {"k": strings.Repeat("\x00", 64<<10-1)}, keys(1000)} {
		id := fmt.Sprint(i, "\x00", strings.Repeat("é", 99))
		c.send("ann", client.Message{ID: id, Payload: strings.NewReader("a"), Metadata: metadata})
		c.want(c.wantMail("olga", "member_updated ann 0 a")[0].Metadata, metadata)
		c.want(c.lineage("ann")[i].Metadata, metadata)
	}
	for _, metadata := range []map[string]string{{"k": "\xff"}, {"\xff": ""}, {"k": strings.Repeat("a", 64<<10)}, keys(1001)} {
		c.wantError(failure(c.as("ann").Send(c.ctx, client.Message{Metadata: metadata})), client.ErrInput)
	}
}

func TestReceiveTimesOut(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	for _, timeout := range []time.Duration{0, 20 * time.Millisecond, -1, -time.Second} { // a deadline that has passed is not for ever
		ctx, cancel := context.WithTimeout(c.ctx, patience/9)
		c.wantError(failure(c.as("ann").Receive(ctx, timeout)), client.ErrTimedOut)
		cancel()
	}
	ctx, cancel := context.WithTimeout(c.ctx, 20*time.Millisecond)
	defer cancel()
	c.want(errors.Is(failure(c.as("ann").Receive(ctx, client.Forever)), context.DeadlineExceeded), true)
}

func TestWaitingReceiveOutlastsARestart(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	var waiting errgroup.Group
	var got *client.Notification
	ann := c.as("ann")
	waiting.Go(func() (err error) {
		got, err = ann.Receive(c.ctx, client.Forever)
		return err
	})
	c.stop()
	c.start()
	id := c.send("olga", saying("a"))
	c.ok(waiting.Wait())
	c.want(got.ID, id)
}

func TestAbsentCoordinatorIsUnreachable(t *testing.T) {
	c := newJob(t, client.Star, "ann")
	hasty := must(client.Open(c.profile("ann"), &client.Options{Patience: time.Millisecond, Log: quiet}))
	c.stop()
	c.wantError(failure(hasty.Job(jobName).Send(c.ctx, saying("a"))), client.ErrUnreachable)
	c.wantError(failure(hasty.Job(jobName).Receive(c.ctx, client.Forever)), client.ErrUnreachable)
	c.wantError(failure(c.as("ann").Receive(c.ctx, 0)), client.ErrTimedOut, client.ErrUnreachable)
}
