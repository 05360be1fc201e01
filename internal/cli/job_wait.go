package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/wire"
)

func jobWaitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait ID",
		Short: "Follow a job to its end, and write its run folder",
		Long: `Follow a job to its end, and write the same run folder as "consort simulate".
It waits through restarts of the coordinator. Ending it leaves the job running.`,
		Example: "  consort job wait heart-x7k2pq --out study --timeout 2h",
	}
	out := command.Flags().String("out", "", "the run folder `DIR` (default runs/ID)")
	timeout := new(time.Duration)
	command.Flags().Var((*days)(timeout), "timeout", "give up waiting after this `DURATION` (default never)")
	overwrite := command.Flags().Bool("overwrite", false, "replace another run in the folder")
	tensorBoard := command.Flags().Bool("tensorboard", false, tensorBoardUsage)
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		id, dir := args[0], cmp.Or(*out, filepath.Join("runs", args[0]))
		if !wire.IsJobID(id) {
			return fault.Input(`%s is not a job's id; "consort job list" shows them`, fault.Quote(id))
		}
		if command.Flags().Changed("timeout") && *timeout <= 0 {
			return fault.Input("--timeout must be above 0; leave it out to wait for as long as the job takes")
		}
		if err := run.CheckFolder(dir, id, *overwrite); err != nil {
			return err
		}
		ctx, stop := untilSignal(ctx)
		defer stop()
		w := &watcher{client: client, id: id, progress: newProgress(command, 0), timeout: *timeout}
		if *tensorBoard {
			w.board = &run.Board{Dir: dir}
		}
		if err := w.await(ctx); err != nil {
			return err
		}
		switch w.job.Kind {
		case wire.CustomKind:
			return say(command, "The job is done. A custom job has no run folder; for its model, run:\n  consort model get %s", id)
		case wire.StatsKind:
			if run.HoldsStats(dir) && !*overwrite {
				return holdsAlready(dir, "statistics")
			}
			stats, err := w.fetchStats(ctx)
			if err != nil {
				return err
			}
			return errors.Join(keepStats(command, stats, dir), writeStats(command.OutOrStdout(), stats, dir))
		case wire.ValuationKind:
			if run.HoldsValuation(dir) && !*overwrite {
				return holdsAlready(dir, "a valuation")
			}
			values, err := w.fetchValues(ctx)
			if err != nil {
				return err
			}
			warnOf(command, values.Warnings)
			return errors.Join(writeValues(command.OutOrStdout(), values, dir), keepValues(values, dir))
		}
		result, err := w.fetch(ctx, dir)
		if err == nil && w.board != nil {
			err = w.board.Finish()
		}
		if err != nil {
			return err
		}
		return writeResult(command.OutOrStdout(), result, nil, dir, "FILE")
	}).patience = remote.Forever
	return command
}
