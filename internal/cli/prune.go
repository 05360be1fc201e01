package cli

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/pruning"
	"github.com/consort-fl/consort/internal/report"
)

func pruneCommand() *cobra.Command {
	return group("prune", "Train and judge an agent that chooses how hard to prune in each round", pruneTrainCommand(), pruneCompareCommand())
}

// flagRange is the interval that a flag's value must lie in.
type flagRange struct {
	name             string
	value, low, high float64
}

func checkRanges(ranges ...flagRange) error {
	for _, r := range ranges {
		if !(r.low <= r.value && r.value <= r.high) {
			return fault.Input("--%s must be from %v to %.0f", r.name, r.low, r.high)
		}
	}
	return nil
}

// checkAgentFlag catches a shell variable that was never set.
func checkAgentFlag(command *cobra.Command, name, path string) error {
	if command.Flags().Changed(name) && path == "" {
		return fault.Input("--%s is blank; name an agent's file, or leave it out", name)
	}
	return nil
}

func (s *simulation) pruningSpec(path, agent string, p *progress) pruning.Spec {
	return pruning.Spec{Path: path, Load: s.load, Agent: agent, Threads: cmp.Or(s.options.Threads, runtime.GOMAXPROCS(0)), Watch: p.watchPruning}
}

func (p *progress) watchPruning(notice any) {
	switch notice := notice.(type) {
	case pruning.Probed:
		profileTable(p.out, "The probe, as each level's change to a site's own score:", notice.Profiles)
		if p.unit = "episode"; notice.Done > 0 {
			fmt.Fprintf(p.out, "Resuming after episode %d.\n", notice.Done)
		}
		p.begin(notice.Done)
	case pruning.Learned:
		var reward, rounds float64
		for _, e := range notice.Batch {
			reward, rounds = reward+e.Reward/float64(len(notice.Batch)), rounds+float64(e.Rounds)/float64(len(notice.Batch))
		}
		p.advance(notice.Done, fmt.Sprintf("reward %s in %.1f rounds", number(reward), rounds))
	case pruning.Evaluation:
		fmt.Fprintf(p.out, "evaluation after %s: %s%s\n", report.Plural(notice.After, "episode"), describeEvaluation(notice), map[bool]string{true: "; the best so far"}[notice.IsBest])
	case pruning.Played:
		if p.unit, p.rounds = "run", notice.Of; notice.Done == 0 {
			p.begin(0)
		} else {
			p.advance(notice.Done, "")
		}
	default:
		p.watch(notice)
	}
}

func describeEvaluation(e pruning.Evaluation) string {
	return fmt.Sprintf("reward %s in %.1f rounds, at a mean level of %.1f", number(e.Reward), e.Rounds, e.MeanLevel)
}
