package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/wire"
)

// statistics is one call of the stats command.
type statistics struct {
	*cobra.Command
	connection *connection
	load       job.Options
	out        string
	submit     bool
	overwrite  bool
}

func statsCommand() *cobra.Command {
	s := &statistics{Command: &cobra.Command{
		Use:   "stats JOB",
		Short: "Describe each site's rows before training, and flag those far from the rest",
		Long: `Describe each site's rows, as in a study's "Table 1": events, missing values, means and
spreads, and categories. Flag a site that is far from the rest, as with other units or
another coding. Nothing is trained, and sites withhold figures on very few rows.

JOB is a job file. Its "simulate" section names the files, unless --submit is given:
then the real sites are asked, and each approves that as it would a training job.`,
		Example: "  consort stats examples/clinics/job.yaml\n  consort stats job.yaml --submit --out study",
		Args:    arguments,
	}}
	flags := s.Flags()
	flags.BoolVar(&s.submit, "submit", false, "ask the real sites, through the coordinator, and wait for them")
	flags.StringVar(&s.out, "out", "", "also write "+run.StatsTableFile+", "+run.StatsFile+" and "+run.StatsPage+" into this `DIR`")
	flags.BoolVar(&s.overwrite, "overwrite", false, "replace the statistics in that folder")
	addLoadFlags(s.Command, &s.load)
	s.connection = addConnection(s.Command)
	show := addJSON(s.Command)
	s.RunE = func(_ *cobra.Command, args []string) error {
		stats, err := s.run(args[0])
		if err != nil {
			return err
		}
		return errors.Join(keepStats(s.Command, stats, s.out), show(stats, func(w io.Writer) error { return writeStats(w, stats, s.out) }))
	}
	return s.Command
}

func (s *statistics) run(path string) (*run.Stats, error) {
	gather, unused, why := s.simulated, []string{"profile", "ca-file"}, "without --submit, since the job is then simulated; add that, or remove it"
	if s.submit {
		gather, unused, why = s.deployed, []string{"data-dir"}, "with --submit, since each site reads its own files; remove it"
	}
	if i := slices.IndexFunc(unused, s.Flags().Changed); i >= 0 {
		return nil, fault.Input("--%s does not apply %s", unused[i], why)
	}
	switch { // before any site is troubled
	case s.out == "" && s.overwrite:
		return nil, fault.Input("--overwrite only replaces the files in --out; add that, or remove it")
	case s.out != "" && !s.overwrite && run.HoldsStats(s.out):
		return nil, holdsAlready(s.out, "statistics")
	case s.out != "":
		if err := run.MakeStatsFolder(s.out); err != nil {
			return nil, err
		}
	}
	ctx, stop := untilSignal(s.Context())
	defer stop()
	return gather(ctx, path)
}

func (s *statistics) simulated(ctx context.Context, path string) (*run.Stats, error) {
	j, err := sim.LoadJob(ctx, path, s.load)
	if err != nil {
		return nil, err
	}
	if j.Simulate.Train == nil && len(j.Simulate.Sites) == 0 {
		return nil, j.Errorf("simulate", "names no data; to ask the real sites, add --submit")
	}
	fmt.Fprintln(at(s.Command, slog.LevelInfo), "Simulating with the job's own files. To ask the real sites, add --submit.")
	stats, err := sim.Stats(ctx, j)
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("interrupted; repeat the command to start again")
	}
	return stats, err
}

func (s *statistics) deployed(ctx context.Context, path string) (*run.Stats, error) {
	d, err := readDraft(path, s.load.Set, "")
	if err != nil {
		return nil, err
	}
	d.request.Id = wire.NewJobID(d.written.Name + "-stats")
	client, err := s.connection.open(s.Command)
	if err != nil {
		return nil, err
	}
	_, err = client.Jobs.SubmitStats(ctx, &wire.SubmitStatsRequest{Job: d.request})
	if client.Close(); err != nil {
		return nil, err
	}
	s.connection.patience = remote.Forever
	if client, err = s.connection.open(s.Command); err != nil {
		return nil, err
	}
	defer client.Close()
	w := &watcher{client: client, id: d.request.Id, progress: newProgress(s.Command, 0)}
	fmt.Fprintf(w.progress.out, "Asking the real sites, as the job %[1]s. To come back to it:\n  consort job wait %[1]s\n", w.id)
	if err := w.await(ctx); err != nil {
		return nil, err
	}
	return w.fetchStats(ctx)
}

// keepStats shows the warnings, and writes the files into any folder.
func keepStats(command *cobra.Command, stats *run.Stats, dir string) error {
	warnOf(command, stats.Warnings)
	if dir == "" {
		return nil
	}
	err := stats.Write(dir)
	if err == nil {
		err = report.Stats(stats).Save(filepath.Join(dir, run.StatsPage))
	}
	if err == nil {
		fmt.Fprintf(at(command, slog.LevelInfo), "Wrote %s and %s in %s.\n", run.StatsTableFile, run.StatsFile, fault.Printable(dir))
	}
	return err
}
