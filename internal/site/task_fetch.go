package site

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/wire"
)

func (w *worker) fetch(ctx context.Context, task *wire.Task) (_ *fed.Task, err error) {
	t, fetched := w.tasks, &fed.Task{Site: w.name, Op: task.Op}
	if err := fetched.ID.UnmarshalText([]byte(task.Id)); err != nil {
		return nil, fmt.Errorf("its id is malformed: %w", err)
	}
	if task.State != "" {
		fetched.State = &fed.TaskID{}
		if err := fetched.State.UnmarshalText([]byte(task.State)); err != nil {
			return nil, fmt.Errorf("its state is malformed: %w", err)
		}
	}
	if fetched.Shared, err = w.fetchShared(ctx, task); err != nil {
		return nil, err
	}
	content, err := w.client.Fetch(ctx, w.ID, task.Input, t.input)
	if err != nil {
		return nil, err
	}
	if task.Input.Content == nil {
		t.input = content
	}
	fetched.Input, err = fed.ParseMessage(content)
	return fetched, err
}

// fetchShared returns a task's shared values, and forgets all others.
func (w *worker) fetchShared(ctx context.Context, task *wire.Task) (map[string]*fed.Message, error) {
	const atOnce = 6 // a restarted site may have a thousand trees to fetch
	t := w.tasks
	if hash := task.Listing.GetSha256(); hash != t.listed {
		t.listing, t.listed = &wire.Listing{}, ""
		if task.Listing != nil {
			content, err := w.client.Fetch(ctx, w.ID, task.Listing, nil)
			if err == nil {
				err = proto.Unmarshal(content, t.listing)
			}
			if err != nil {
				t.listing = nil
				return nil, err
			}
		}
		t.listed = hash
	}
	named := map[string]*wire.Blob{}
	maps.Copy(named, t.listing.GetShared())
	maps.Copy(named, task.Shared)

	var mutex sync.Mutex
	byName, byHash := make(map[string]*fed.Message, len(named)), make(map[string]*fed.Message, len(named))
	keep := func(name, hash string, message *fed.Message) {
		mutex.Lock()
		defer mutex.Unlock()
		byName[name], byHash[hash] = message, message
	}
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(atOnce)
	for name, blob := range named {
		if message := t.shared[blob.GetSha256()]; message != nil {
			keep(name, blob.Sha256, message)
			continue
		}
		fetches.Go(func() error {
			content, err := w.client.Fetch(ctx, w.ID, blob, nil)
			if err != nil {
				return err
			}
			message, err := fed.ParseMessage(content)
			keep(name, blob.Sha256, message)
			return err
		})
	}
	err := fetches.Wait()
	t.shared = byHash
	return byName, err
}
