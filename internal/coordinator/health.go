package coordinator

import (
	"context"
	"fmt"
	"net/http"

	"connectrpc.com/connect/v2"
)

// health tells a load balancer whether to send calls here.
func (c *Coordinator) health(w http.ResponseWriter, r *http.Request) error {
	if c.draining.Load() {
		return connect.NewError(connect.CodeUnavailable, "the coordinator is about to stop")
	}
	if err := c.probe(r.Context()); err != nil {
		return err
	}
	return alive(w, r)
}

// probe has all who ask at once share one look at the store.
func (c *Coordinator) probe(ctx context.Context) error {
	_, err, _ := c.probes.Do("", func() (any, error) { return c.store.Account(ctx, firstAdmin) })
	return err
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	fmt.Fprintln(w, "ok")
	return nil
}
