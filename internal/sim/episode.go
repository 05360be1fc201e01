package sim

import (
	"context"

	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy"
)

// Episode runs the job on the same partition under another seed, with a policy that chooses its levels of pruning.
// It keeps nothing on disk. Many may run at once.
func (f *Federation) Episode(ctx context.Context, seed int64, policy *strategy.Policy, threads int) (*run.Summary, error) {
	episode := new(*f)
	episode.Job, episode.policy = new(*f.Job), policy
	episode.Job.Seed = seed
	result, err := episode.drive(ctx, &memoryStore{}, Options{Threads: threads, Watch: func(any) {}}, func(*strategy.Job) {})
	if err != nil {
		return nil, err
	}
	return result.Summary, nil
}
