package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/sweep"
	"github.com/consort-fl/consort/internal/trainer"
)

// sweeping is the flags of sweep.
type sweeping struct {
	simulation
	spec                   sweep.Spec
	variants, part, rankBy string
	oneAtATime             bool
}

func sweepCommand() *cobra.Command {
	var s sweeping
	command := &cobra.Command{
		Use:   "sweep JOB",
		Short: "Simulate a job under many settings and seeds, and compare them",
		Long: `Simulate a job under every combination of some settings, each with several seeds.
It prints a table, best first by validation, and writes results.csv and results.html.

Runs share the cores, and the data is read once. A run that fails does not stop the
rest. The same command goes on where it was; it keeps the runs that have finished.`,
		Example: `  consort sweep examples/clinics/job.yaml --over local.optimizer.learning_rate=0.01,0.1 --seeds 3
  consort sweep job.yaml --variants strategies.yaml --rank simulated_seconds_to_target
  consort sweep job.yaml --over seed=1,2,3,4 --part 2/4 --out /shared/study`,
		Args: arguments,
		RunE: func(command *cobra.Command, args []string) error { return s.sweep(command, args[0]) },
	}
	s.addFlagsButResume(command, "the sweep's folder `DIR` (default runs/NAME-sweep)")
	s.addTensorBoard(command)
	s.addTrainers(command)
	flags := command.Flags()
	flags.StringArrayVar(&s.spec.Over, "over", nil, "try each value of a key, or of threads, as `a.b=1,2,3`; may be repeated")
	flags.StringVar(&s.variants, "variants", "", "try each named set of settings in a YAML `FILE`, as NAME: {a.b: VALUE}")
	flags.IntVar(&s.spec.Seeds, "seeds", 1, "run each setting with `N` seeds, counted up from the job's")
	flags.StringVar(&s.part, "part", "", "make only a share of the runs, such as `3/8`, counted from 1")
	flags.StringVar(&s.rankBy, "rank", "", "rank by this validation metric, or another `COLUMN` of results.csv (default the validation loss)")
	flags.BoolVar(&s.oneAtATime, "one-at-a-time", false, "give each run all cores in turn, so that their speeds can be compared")
	return command
}

func (s *sweeping) settle(command *cobra.Command, path string) (o sweep.Options, err error) {
	o = sweep.Options{Threads: cmp.Or(s.options.Threads, runtime.GOMAXPROCS(0)), OneAtATime: s.oneAtATime, Overwrite: s.options.Overwrite, TensorBoard: s.options.TensorBoard}
	s.spec.Path, s.spec.Load = path, s.load
	if s.spec.Seeds < 1 || s.spec.Seeds > sweep.MaxRuns {
		return o, fault.Input("--seeds must be from 1 to %d", sweep.MaxRuns)
	}
	if command.Flags().Changed("part") {
		if o.Part, err = job.ParsePart(s.part); err != nil {
			return o, fault.Input("--part %s: expected %w", fault.Quote(s.part), err)
		}
	}
	if command.Flags().Changed("variants") {
		if s.variants == "" {
			return o, fault.Input("--variants is empty; name a file")
		}
		if s.spec.Variants, err = job.LoadVariants(s.variants); err != nil {
			return o, err
		}
	}
	if o.Trainers, err = trainer.ParseBindings(s.trainers); err != nil {
		return o, err
	}
	if len(o.Trainers) > 0 && s.options.Threads == 0 {
		o.Threads = min(o.Threads, sim.UsualProcesses)
	}
	s.rankBy, err = sweep.MeasureOf(s.rankBy)
	// Timings mean nothing while other runs share the cores.
	o.OneAtATime = o.OneAtATime || s.rankBy == sweep.Speed || s.rankBy == "train_seconds" || s.rankBy == "train_seconds"+sweep.ToTarget
	return o, cmp.Or(err, s.checkThreads(command))
}

func (s *sweeping) sweep(command *cobra.Command, path string) error {
	options, err := s.settle(command, path)
	if err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(s.options.Threads))
	ctx, stop := untilSignal(command.Context())
	defer stop()
	grid, err := sweep.NewGrid(ctx, s.spec)
	if err != nil {
		return err
	}
	if err := grid.CheckTrainers(options.Trainers); err != nil {
		return err
	}
	if strings.HasSuffix(s.rankBy, sweep.ToTarget) && !grid.HasTarget() {
		return fault.Input("--rank %s needs a target; add one, such as --set 'stop.target={accuracy: 0.8}'", s.rankBy)
	}
	s.chooseFolder(grid.Name+"-sweep", func(string) bool { return false })
	progress, ended, runs := at(command, slog.LevelInfo), 0, len(grid.Share(options.Part))
	var failures []error
	warned := false
	options.Out, options.Done = s.options.Out, func(r *sweep.Run, summary *run.Summary, err error) {
		ended++
		what := fmt.Sprintf("run %d/%d  %s, seed %d", ended, runs, fault.Printable(r.Label()), r.Seed)
		if err != nil {
			failures = append(failures, err)
			fmt.Fprintf(at(command, slog.LevelWarn), "%s has failed: %s\n", what, fault.Lines(err.Error()))
		} else {
			fmt.Fprintf(progress, "%s%s\n", what, cmp.Or(headline("validation", summary.Validation), headline("test", summary.Test)))
			if others, lacks := sweep.Lacks(summary, s.rankBy); lacks && !warned {
				warned = true
				fmt.Fprintf(at(command, slog.LevelWarn), "Warning: this run has no %s to rank by, only %s. Repeating the command with another --rank keeps the runs.\n",
					s.rankBy, strings.Join(others, ", "))
			}
		}
	}
	fmt.Fprintf(progress, "Sweeping %s in %s", report.Plural(len(grid.Settings), "setting"), report.Plural(len(grid.Runs()), "run"))
	if options.Part.Of > 0 {
		fmt.Fprintf(progress, ", of which this part makes %d", runs)
	}
	fmt.Fprintln(progress, ".")
	if err := grid.Run(ctx, options); errors.Is(err, sim.ErrInterrupted) {
		return errors.New("interrupted; to go on, repeat the command, without any --overwrite")
	} else if err != nil {
		return err
	}
	results, err := grid.Report(options.Out, s.rankBy)
	if err == nil {
		err = writeSweep(command.OutOrStdout(), results, options.Out)
	}
	if err == nil && len(failures) == runs && runs > 0 {
		return fmt.Errorf("every run has failed; the first: %w", failures[0])
	}
	return err
}
