package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy"
)

// Stats describes the rows of a job's simulated sites.
func Stats(ctx context.Context, j *job.Job) (*run.Stats, error) {
	described, err := j.ForStats()
	if err != nil {
		return nil, err
	}
	f, err := NewFederation(ctx, described)
	if err != nil {
		return nil, err
	}
	for i, name := range j.Members.External {
		if !slices.Contains(f.Roster, name) {
			return nil, j.Errorf(fmt.Sprint("members.external.", i), "%s is not one of the job's sites; %s", fault.Quote(name), fault.Suggest(name, f.Roster))
		}
	}
	f.warnings = nil // they are about training
	for _, split := range data.AllSplits[1:] {
		if sourceOf(j.Simulate.Sources, split) != nil {
			f.warnings = append(f.warnings, fmt.Sprintf("the rows of simulate.%s belong to no site, so they are not described", split))
		}
	}
	o := Options{}
	if err := o.settle(); err != nil {
		return nil, err
	}
	result, err := f.drive(ctx, &memoryStore{}, o, func(*strategy.Job) {})
	if err != nil {
		return nil, err
	}
	return result.Stats, nil
}
