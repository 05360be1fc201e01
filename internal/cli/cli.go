// Package cli is the command line: one file per command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/kernel"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1 // the work failed or was cancelled
	exitWrong  = 2 // the call, the job file or the data is wrong
)

// Run runs one command and returns its exit status. Results go to stdout; progress and errors go to stderr.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(stderr, "consort: internal error: %v; please report it, with the command and the job file\n", cause)
			status = exitFailed
		}
	}()
	collectEarly()
	started := false // until then, any error is in the call
	root := &cobra.Command{
		Use:   "consort",
		Short: "Train one model on data that cannot be pooled",
		Example: `  consort simulate examples/clinics/job.yaml --out runs/clinics
  consort predict runs/clinics/model.safetensors examples/clinics/new-patients.csv`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(*cobra.Command, []string) error {
			started = true
			if err := kernel.Use(os.Getenv(kernel.PathVariable)); err != nil {
				return fault.Input("%s: %w", kernel.PathVariable, err)
			}
			return nil
		},
	}
	root.AddCommand(simulateCommand(), predictCommand(), evaluateCommand(), versionCommand())
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	fmt.Fprintf(stderr, "consort: %s\n", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n         "))
	if !started {
		fmt.Fprintf(stderr, "See: %s --help\n", command.CommandPath())
	}
	if !started || errors.Is(err, fault.ErrInput) {
		return exitWrong
	}
	return exitFailed
}

// collectEarly keeps garbage to a tenth of the heap, unless GOGC says otherwise. The heap is nearly all
// vectors without pointers, so a collection costs almost nothing. The ballast is never touched and
// takes no memory; it only keeps a small job from collecting all the time.
var collectEarly = sync.OnceValue(func() (ballast []byte) {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(10)
	return make([]byte, 64<<20)
})

// arguments checks that a command got the arguments that its Use line names.
func arguments(command *cobra.Command, args []string) error {
	if names := strings.Fields(command.Use)[1:]; len(args) != len(names) {
		return fmt.Errorf("usage: consort %s, but %d arguments were given", command.Use, len(args))
	}
	return nil
}
