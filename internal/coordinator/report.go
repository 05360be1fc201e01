package coordinator

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/consort-fl/consort/internal/blob"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// report serves the page that "consort job wait" would write, to the same callers.
func (c *Coordinator) report(w http.ResponseWriter, r *http.Request) error {
	const largestModel = 1 << 30 // which it holds in memory
	ctx, id := r.Context(), r.PathValue("job")
	rest, err := jobService{c}.GetResult(ctx, &wire.GetResultRequest{JobId: id})
	if err != nil {
		return err
	}
	stored, err := c.modelOf(ctx, id)
	if err != nil {
		return err
	}
	if stored.ModelSize > largestModel {
		return fault.Input(`the model is past the 1 GiB for which the coordinator makes a report; "consort job wait %s" writes one`, id)
	}
	file, err := blob.Read(ctx, c.blobs, storage.JobKey(id, stored.ModelHash, stored.ModelTag), blob.Fresh)
	if err != nil {
		return err
	}
	result, err := run.ParseResult(file, rest.SummaryJson, rest.CoefficientsJson, rest.StepsJson)
	if err != nil {
		return err
	}
	j, err := job.Parse(run.JobFile, []byte(rest.JobYaml), job.Options{Deployed: true})
	if err != nil {
		return err
	}
	var page bytes.Buffer
	var rendering error
	err = c.withDigest(ctx, id, func(d *digest) { rendering = report.Run(&page, j, result, &d.curves) })
	if err = errors.Join(err, rendering); err != nil {
		return err
	}
	for key, value := range map[string]string{"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": report.Policy() + "; sandbox", "Cache-Control": "no-store"} {
		w.Header().Set(key, value)
	}
	_, _ = page.WriteTo(w) // a caller that has gone needs no answer
	return nil
}
