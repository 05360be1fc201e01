//go:build integration && linux

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/consort-fl/consort/client"
)

func payloadOf(number int) []byte {
	source := rand.NewChaCha8([32]byte{byte(number), byte(number >> 8)})
	payload := make([]byte, 1+source.Uint64()%300_000)
	_, _ = source.Read(payload) // it never fails
	return payload
}

// startLetters has a custom job's owner send numbered messages to a site, through the same faults.
// Each whose Send has returned must arrive once, whole and in order. end returns how many have.
func (s *soak) startLetters() (end func() int) {
	const name = "letters"
	open := func(profile string) *client.Client {
		c, err := client.Open(profile, &client.Options{Log: slog.New(slog.DiscardHandler)})
		check(s.t, err)
		return c
	}
	owner, member := open(s.profile), open(s.path("north", "site.profile"))
	ctx, cancel := context.WithCancel(s.t.Context())
	sender, err := owner.CreateCustomJob(ctx, client.Spec{Name: name, Topology: client.Star})
	check(s.t, errors.Join(err, member.Job(name).Join(ctx)))
	var both errgroup.Group
	var ending atomic.Bool
	sent, received := 0, 0
	both.Go(func() error {
		for ; !ending.Load(); sent++ {
			if _, err := sender.Send(ctx, client.Message{Payload: bytes.NewReader(payloadOf(sent))}); err != nil {
				return err
			}
			time.Sleep(200 * time.Millisecond)
		}
		return sender.Stop(ctx, client.Message{})
	})
	both.Go(func() error {
		for ; ; received++ {
			n, err := member.Job(name).Receive(ctx, time.Hour)
			if err != nil || n.Kind == client.JobStopped {
				return err
			}
			if content, err := n.Bytes(ctx); err != nil || !bytes.Equal(content, payloadOf(received)) {
				return errors.Join(fmt.Errorf("message %d is not the one that was sent", received), err)
			}
			if err := member.Job(name).Acknowledge(ctx, n.ID); err != nil {
				return err
			}
		}
	})
	return func() int {
		defer owner.Close()
		defer member.Close()
		defer cancel()
		defer time.AfterFunc(patience, cancel).Stop()
		ending.Store(true)
		check(s.t, both.Wait())
		mustEqual(s.t, received, sent)
		return sent
	}
}
