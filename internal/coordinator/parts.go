package coordinator

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/store"
)

// A job's parts in the store, each a message of the wire API.
const (
	requestPart   = "request"   // SubmitJobRequest
	offerPart     = "offer"     // Offer
	resultPart    = "result"    // GetResultResponse
	valuationPart = "valuation" // Valuation
	outlinePart   = "outline"   // CustomJob, with only its topology
	customPart    = "custom"    // CustomJob
	timelinePart  = "timeline"  // Timeline
)

func (c *Coordinator) readPart(ctx context.Context, id, name string, into proto.Message) error {
	content, err := c.store.Part(ctx, id, name)
	if err != nil {
		return err
	}
	return proto.Unmarshal(content, into)
}

// readAnyPart is readPart for one that a job need not have.
func (c *Coordinator) readAnyPart(ctx context.Context, id, name string, into proto.Message) error {
	if err := c.readPart(ctx, id, name, into); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}
