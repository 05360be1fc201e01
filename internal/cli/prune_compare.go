package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/pruning"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
)

// judging is the flags of prune compare.
type judging struct {
	simulation
	agent string
	seeds int
}

func pruneCompareCommand() *cobra.Command {
	var j judging
	command := &cobra.Command{
		Use:   "compare JOB",
		Short: "Set an agent beside every fixed level, and beside random levels",
		Long: `Simulate a job with a pruning agent, with random levels, and at every fixed level, each
under the same seeds, none of which the agent has trained on. Without an agent, it
compares the others. It prints the means with their standard errors, and writes ` + pruning.ComparisonFile + `.`,
		Example: "  consort prune compare examples/pruning/job.yaml --agent runs/agent",
		Args:    arguments,
		RunE:    func(command *cobra.Command, args []string) error { return j.compare(command, args[0]) },
	}
	j.addFlagsButResume(command, "the table's folder `DIR` (default runs/NAME-levels)")
	command.Flags().StringVar(&j.agent, "agent", "", "the agent's `FILE`, or its training's folder (default the job's prune.agent)")
	command.Flags().IntVar(&j.seeds, "seeds", 20, "run each under `N` seeds, counted up from after the job's")
	return command
}

func (j *judging) compare(command *cobra.Command, path string) (err error) {
	const mostSeeds = 10_000
	if err := cmp.Or(j.checkThreads(command), checkAgentFlag(command, "agent", j.agent), checkRanges(flagRange{"seeds", float64(j.seeds), 2, mostSeeds})); err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(j.options.Threads))
	ctx, stop := untilSignal(command.Context())
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = errors.New("interrupted; repeat the command to start again")
		}
	}()
	p := newProgress(command, 0)
	comparison, err := pruning.NewComparison(ctx, j.pruningSpec(path, j.agent, p))
	if err != nil {
		return err
	}
	isTaken := func(dir string) bool { return run.Exists(dir, pruning.ComparisonFile) }
	j.chooseFolder(comparison.Job.Name+"-levels", isTaken)
	claim, err := disk.Claim(j.options.Out, "comparison")
	if err != nil {
		return err
	}
	defer claim.Release()
	if isTaken(j.options.Out) && !j.options.Overwrite {
		return fault.Input("%s holds a comparison; pass --overwrite to replace it, or choose another --out", j.options.Out)
	}
	err = comparison.Run(ctx, j.seeds)
	if p.close(); err != nil {
		return err
	}
	return errors.Join(comparison.Write(j.options.Out), writeLevels(command.OutOrStdout(), comparison, j.options.Out))
}

func withError(e pruning.Estimate, show func(float64) string) string {
	switch {
	case math.IsNaN(e.Mean):
		return "-"
	case math.IsNaN(e.Error):
		return show(e.Mean)
	}
	return show(e.Mean) + " ± " + show(e.Error)
}

func writeLevels(w io.Writer, c *pruning.Comparison, dir string) error {
	var text strings.Builder
	places := func(n int) func(float64) string { return func(v float64) string { return fmt.Sprintf("%.*f", n, v) } }
	score := c.Score()
	t := &table{indent: "  "}
	t.add("", "reward", "reached", "rounds", "upload", "passes", strings.Replace(score.Name, "_", " ", 1))
	for _, contender := range c.Contenders() {
		t.add(contender.Name, withError(contender.Estimate(pruning.Reward), places(3)), fmt.Sprintf("%d/%d", contender.Reached, contender.Episodes),
			withError(contender.Estimate(pruning.RoundsToTarget), places(1)),
			withError(contender.Estimate(pruning.BytesToTarget), func(v float64) string { return byteSize(int64(v)) }),
			withError(contender.Estimate(pruning.PassesToTarget), places(0)), withError(contender.Estimate(score), places(3)))
	}
	fmt.Fprintf(&text, "\nMeans and standard errors over %s. Rounds, upload and local passes are those to the target.\n\n", report.Plural(len(c.Seeds), "seed"))
	_ = t.write(&text)
	best := c.BestFixed()
	fmt.Fprintf(&text, "\nThe best fixed choice by reward is %s", best.Name)
	if best.Reached < best.Episodes { // the reward has no penalty for that
		fmt.Fprintf(&text, ", though it missed the target in %d of %d runs", best.Episodes-best.Reached, best.Episodes)
	}
	if text.WriteString("."); c.Chosen != nil {
		fmt.Fprintf(&text, "\nSeed by seed, the agent's reward less that one's is %s, and less that of random levels %s.",
			withError(c.Chosen.Over(best), places(3)), withError(c.Chosen.Over(c.Random), places(3)))
	}
	fmt.Fprintf(&text, "\nThe table is in %s.\n%s", fault.Printable(filepath.Join(dir, pruning.ComparisonFile)), reportLine(dir, pruning.ComparisonPage))
	_, err := io.WriteString(w, text.String())
	return err
}
