package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/ppo"
	"github.com/consort-fl/consort/internal/pruning"
	"github.com/consort-fl/consort/internal/report"
)

// coaching is the flags of prune train.
type coaching struct {
	simulation
	course pruning.Course
	limits pruning.Limits
	reward float64
	from   string
}

func pruneTrainCommand() *cobra.Command {
	var c coaching
	command := &cobra.Command{
		Use:   "train JOB",
		Short: "Train a pruning agent on simulated runs of a job",
		Long: `Train an agent to choose each round's level of pruning. An episode is a simulated
run of the job until stop.target, under a seed of its own. A round's reward is its
score less the target, less prune.traffic_weight times its share of the full upload.

The folder gets the agent that did best in the evaluations, and a log of the episodes.
The job's own prune.level or prune.agent has no part in this.`,
		Example: `  consort prune train examples/pruning/job.yaml --out runs/agent
  consort prune train job.yaml --out runs/agent --resume --episodes 2000`,
		Args: arguments,
		RunE: func(command *cobra.Command, args []string) error { return c.train(command, args[0]) },
	}
	c.addFlags(command, "the training's folder `DIR` (default runs/NAME-agent)")
	flags, defaults := command.Flags(), ppo.Defaults
	flags.StringVar(&c.from, "from", "", "start from the agent in a `FILE`")
	flags.IntVar(&c.limits.Episodes, "episodes", 400, "stop after `N` episodes")
	flags.Float64Var(&c.reward, "target-reward", 0, "stop once an evaluation's reward is at least `X`")
	flags.IntVar(&c.limits.Patience, "patience", 5, "stop after `N` evaluations without a better one; 0 for never")
	flags.IntVar(&c.course.Batch, "batch", 8, "learn from `N` episodes at a time, which run in parallel")
	flags.IntVar(&c.course.EvaluateEvery, "evaluate-every", 40, "evaluate the agent's best choices after each `N` episodes")
	flags.IntVar(&c.course.EvaluateOn, "evaluate-on", 10, "evaluate on `N` seeds, always the same")
	flags.Float64Var(&c.course.LearningRate, "learning-rate", defaults.LearningRate, "Adam's `RATE`")
	flags.IntVar(&c.course.Updates, "updates", defaults.Updates, "take `N` steps on each batch")
	flags.Float64Var(&c.course.Discount, "discount", defaults.Discount, "the `FACTOR` for each later round's reward")
	flags.Float64Var(&c.course.Lambda, "lambda", defaults.Lambda, "the `FACTOR` of the advantage estimates")
	flags.Float64Var(&c.course.Clip, "clip", defaults.Clip, "the `SHARE` by which a batch may change a choice's probability")
	flags.Float64Var(&c.course.Entropy, "entropy", defaults.Entropy, "the `WEIGHT` of the bonus for exploring")
	return command
}

func (c *coaching) check(command *cobra.Command) error {
	const mostEpisodes, mostAtOnce = 100_000, 1000
	if c.options.Resume && c.options.Overwrite {
		return fault.Input("--resume keeps a training and --overwrite replaces it; give one of them")
	}
	if command.Flags().Changed("target-reward") {
		if c.limits.Reward = &c.reward; math.IsNaN(c.reward) {
			return fault.Input("--target-reward must be a number")
		}
	}
	return cmp.Or(c.checkThreads(command), checkAgentFlag(command, "from", c.from), checkRanges(
		flagRange{"episodes", float64(c.limits.Episodes), 1, mostEpisodes}, flagRange{"patience", float64(c.limits.Patience), 0, mostEpisodes},
		flagRange{"batch", float64(c.course.Batch), 1, mostAtOnce}, flagRange{"updates", float64(c.course.Updates), 1, mostAtOnce},
		flagRange{"evaluate-every", float64(c.course.EvaluateEvery), 1, mostEpisodes}, flagRange{"evaluate-on", float64(c.course.EvaluateOn), 1, mostAtOnce},
		flagRange{"learning-rate", c.course.LearningRate, 1e-9, 1}, flagRange{"discount", c.course.Discount, 0, 1}, flagRange{"lambda", c.course.Lambda, 0, 1},
		flagRange{"clip", c.course.Clip, 0.001, 1}, flagRange{"entropy", c.course.Entropy, 0, 10},
	))
}

func (c *coaching) train(command *cobra.Command, path string) error {
	if err := c.check(command); err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.options.Threads))
	ctx, stop := untilSignal(command.Context())
	defer stop()
	p := newProgress(command, c.limits.Episodes)
	training, err := pruning.NewTraining(ctx, c.pruningSpec(path, c.from, p))
	if err != nil {
		return err
	}
	c.chooseFolder(training.Job.Name+"-agent", pruning.HoldsTraining)
	claim, err := disk.Claim(c.options.Out, "training")
	if err != nil {
		return err
	}
	defer claim.Release()
	trained, err := training.Run(ctx, c.course, c.limits, pruning.Folder{Dir: c.options.Out, Resume: c.options.Resume, Overwrite: c.options.Overwrite})
	if p.close(); err != nil {
		return c.explain(err)
	}
	return c.writeTrained(command.OutOrStdout(), trained, path)
}

func (c *coaching) writeTrained(w io.Writer, t *pruning.Trained, path string) error {
	again := []string{shellWord(path)}
	if c.load.DataDir != "" {
		again = append(again, "--data-dir", shellWord(c.load.DataDir))
	}
	for _, set := range c.load.Set {
		again = append(again, "--set", shellWord(set))
	}
	agent := filepath.Join(c.options.Out, pruning.AgentFile)
	_, err := fmt.Fprintf(w, "\nTrained for %s, %s.\nKept the agent after episode %d: %s.\n\n%sThe agent is in %s, beside %s. Next, try:\n  consort prune compare %s --agent %s\n",
		report.Plural(t.Episodes, "episode"), t.Why(), t.Best.After, describeEvaluation(t.Best), reportLine(c.options.Out, pruning.LogPage),
		fault.Printable(agent), pruning.LogFile, strings.Join(again, " "), shellWord(agent))
	return err
}
