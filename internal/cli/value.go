package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/value"
	"github.com/consort-fl/consort/internal/wire"
)

// valuation is one call of the value command.
type valuation struct {
	*cobra.Command
	simulation
	connection   *connection
	metric       string
	permutations int32
	budget       float64
}

func valueCommand() *cobra.Command {
	v := &valuation{Command: &cobra.Command{
		Use:   "value JOB",
		Short: "Find what each site contributes to a model, and split a reward",
		Long: `Find each site's Shapley value: what it adds to the validation score, on average over
the orders in which the sites could have joined. That takes one training for each set of
sites: 2^n - 1 for up to 8 sites, and a sample beyond.

JOB is a job file, which is simulated, or the id of a finished job. Then the real sites
train, after one approval each, and values and rewards go into that job's ledger.
Repeating that command trains nothing twice.`,
		Example: "  consort value examples/clinics/job.yaml --reward 10000\n  consort value heart-x7k2pq --metric auc",
		Args:    arguments,
	}}
	v.addFlags(v.Command, "the `DIR` for value.json and value.html (default, for a job file, runs/NAME-value)")
	flags := v.Flags()
	flags.StringVar(&v.metric, "metric", "", "the validation `METRIC` that a model is judged by (default log_loss, or rmse)")
	flags.Int32Var(&v.permutations, "permutations", 0, fmt.Sprintf("sample `N` orders of the sites (default %d, but exact up to %d sites)", value.DefaultPermutations, value.MostExactSites))
	flags.Float64Var(&v.budget, "reward", 0, "split this `BUDGET` in proportion to the positive values")
	v.connection = addConnection(v.Command)
	show := addJSON(v.Command)
	v.RunE = func(_ *cobra.Command, args []string) error {
		result, err := v.run(args[0])
		if err != nil {
			return err
		}
		warnOf(v.Command, result.Warnings)
		return show(result, func(w io.Writer) error { return writeValues(w, result, v.options.Out) })
	}
	return v.Command
}

func (v *valuation) run(target string) (*value.Result, error) {
	switch flags := v.Flags(); {
	case flags.Changed("reward") && !(v.budget > 0 && v.budget <= math.MaxFloat64):
		return nil, fault.Input("--reward must be a number above 0")
	case flags.Changed("permutations") && v.permutations < 2:
		return nil, fault.Input("--permutations must be at least 2; leave it out for the default")
	}
	compute, unused, why := v.simulated, []string{"profile", "ca-file"}, "a job file, which is simulated"
	if info, err := os.Stat(target); (err != nil || info.IsDir()) && wire.IsJobID(target) && !job.HasFileName(target) {
		compute, unused, why = v.deployed, []string{"set", "data-dir", "threads", "resume"}, "a job's id, which is valued as it was submitted"
	}
	if i := slices.IndexFunc(unused, v.Flags().Changed); i >= 0 {
		return nil, fault.Input("--%s does not apply to %s; remove it", unused[i], why)
	}
	ctx, stop := untilSignal(v.Context())
	defer stop()
	return compute(ctx, target)
}

// intoFolder locks any output folder, computes the result, and stores it there.
func (v *valuation) intoFolder(compute func() (*value.Result, error)) (*value.Result, error) {
	if v.options.Out == "" {
		return compute()
	}
	lock, err := disk.Claim(v.options.Out, "valuation")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	result, err := compute()
	if err != nil {
		return nil, err
	}
	return result, keepValues(result, v.options.Out)
}

func keepValues(result *value.Result, dir string) error {
	if err := run.WriteValuation(dir, result); err != nil {
		return err
	}
	return report.Valuation(result).Save(filepath.Join(dir, run.ValuePage))
}

func (v *valuation) simulated(ctx context.Context, path string) (*value.Result, error) {
	j, err := v.loadJob(v.Command, path)
	if err != nil {
		return nil, err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(v.options.Threads))
	v.chooseFolder(j.Name+"-value", run.HoldsValuation)
	return v.intoFolder(func() (*value.Result, error) { return v.simulate(ctx, j) })
}

func (v *valuation) simulate(ctx context.Context, j *job.Job) (*value.Result, error) {
	progress := newProgress(v.Command, 0)
	v.options.Watch = progress.watch
	result, err := sim.Value(ctx, j, v.metric, int(v.permutations), v.options)
	progress.close()
	if err != nil {
		return nil, v.explain(err)
	}
	if v.budget > 0 {
		result.Split(v.budget)
	}
	return result, nil
}

func (v *valuation) deployed(ctx context.Context, id string) (*value.Result, error) {
	if out := v.options.Out; out != "" && run.HoldsValuation(out) && !v.options.Overwrite {
		return nil, holdsAlready(out, "a valuation")
	} else if out == "" && v.options.Overwrite {
		return nil, fault.Input("for a job's id, --overwrite only replaces the file in --out; a finished valuation is not trained again")
	}
	return v.intoFolder(func() (*value.Result, error) { return v.askSites(ctx, id) })
}

func (v *valuation) askSites(ctx context.Context, id string) (*value.Result, error) {
	client, err := v.connection.open(v.Command)
	if err != nil {
		return nil, fmt.Errorf("%s is no file, so it is taken for a job's id: %w", id, err)
	}
	started, err := client.Jobs.StartValuation(ctx, &wire.StartValuationRequest{Valuation: &wire.Valuation{JobId: id, Metric: v.metric, Permutations: v.permutations}})
	if client.Close(); err != nil {
		return nil, err
	}
	v.connection.patience = remote.Forever
	if client, err = v.connection.open(v.Command); err != nil {
		return nil, err
	}
	defer client.Close()
	w := &watcher{client: client, id: started.Id, progress: newProgress(v.Command, 0)}
	w.progress.beginValuing(sim.Valuing{Sites: len(started.Valuation.GetSites()), Trainings: int(started.Valuation.GetTrainings())})
	fmt.Fprintf(w.progress.out, "The valuation is the job %s.\n", fault.Printable(w.id))
	if err := w.await(ctx); err != nil && v.budget > 0 {
		return nil, fmt.Errorf("%w\nNo reward is recorded yet; for that, repeat this command", err)
	} else if err != nil {
		return nil, err
	}
	result, err := w.fetchValues(ctx)
	if err != nil || v.budget == 0 || !result.Split(v.budget) {
		return result, err
	}
	rewards := &wire.AddCreditsRequest{JobId: id}
	for _, name := range slices.Sorted(maps.Keys(result.Sites)) {
		rewards.Credits = append(rewards.Credits, &wire.Credit{
			Kind: ledger.Reward, Member: name, Amount: *result.Sites[name].Reward, Metadata: map[string]string{"valuation": w.id, "budget": fmt.Sprint(v.budget)},
		})
	}
	_, err = client.Ledgers.AddCredits(ctx, rewards)
	return result, err
}
