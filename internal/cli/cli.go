// Package cli is the command line: one file per command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/report"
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
	command, started, err := execute(ctx, args, stdout, stderr, func() error {
		if err := kernel.Use(os.Getenv(kernel.PathVariable)); err != nil {
			return fault.Input("%s: %w", kernel.PathVariable, err)
		}
		return nil
	})
	if err == nil {
		return exitDone
	}
	message := fault.Lines(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  ")) // it may hold a path or an argument
	fmt.Fprintf(stderr, "consort: %s\n", strings.ReplaceAll(message, "\n", "\n         "))
	if !started {
		fmt.Fprintf(stderr, "See: %s --help\n", command.CommandPath())
	}
	if !started || errors.Is(err, fault.ErrInput) {
		return exitWrong
	}
	return exitFailed
}

// execute runs start once the call is known to be well formed. Until it has started, any error is in the call.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer, start func() error) (command *cobra.Command, started bool, err error) {
	root := Commands()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		completeFromUsage(root)
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = subcommandOnly, func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, words []string) error {
			topic, rest, _ := root.Find(words)
			return subcommandOnly(topic, rest)
		}
	}
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		started = true
		return start()
	}
	command, err = root.ExecuteContextC(ctx)
	return command, started, err
}

// Commands returns the root of them all.
func Commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "consort",
		Short: "Train one model on data that cannot be pooled",
		Example: `  consort demo
  consort simulate examples/clinics/job.yaml --out runs/clinics
  consort predict runs/clinics/model.safetensors examples/clinics/new-patients.csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addLogLevel(root)
	root.SetFlagErrorFunc(explainFlagError)
	root.Version = version()
	root.SetVersionTemplate("consort {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"On one machine:", []*cobra.Command{demoCommand(), initCommand(), statsCommand(), simulateCommand(), sweepCommand(), valueCommand(), pruneCommand(), inspectCommand(), predictCommand(), evaluateCommand(), exportCommand()}},
		{"Setting up a federation:", []*cobra.Command{serveCommand(), inviteCommand(), siteCommand(), shardCommand(), loginCommand(), accountCommand()}},
		{"Using one:", []*cobra.Command{dashboardCommand(), dataCommand(), jobCommand(), modelCommand(), lineageCommand()}},
		{"Caring for a coordinator's data:", []*cobra.Command{backupCommand(), restoreCommand(), storageCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(versionCommand(), bridgeCommand())
	return root
}

// collectEarly keeps garbage to a tenth of the heap, unless GOGC says otherwise. The heap is nearly all
// vectors without pointers, so a collection costs almost nothing. The ballast is never touched and
// takes no memory; it only keeps a small job from collecting all the time.
var collectEarly = sync.OnceValue(func() (ballast [64][]byte) {
	if os.Getenv("GOGC") != "" {
		return ballast
	}
	debug.SetGCPercent(10)
	for i := range ballast { // in pieces, since the runtime clears all of one that begins in a used page
		ballast[i] = make([]byte, 1<<20)
	}
	return ballast
})

// arguments checks that a command got the arguments that its Use line names. Those in brackets may be left out.
func arguments(command *cobra.Command, args []string) error {
	if names := strings.Fields(command.Use)[1:]; len(args) > len(names) || len(args) < len(names)-strings.Count(command.Use, "[") {
		return fmt.Errorf("usage: %s %s, but it was given %s", command.Parent().CommandPath(), command.Use, report.Plural(len(args), "argument"))
	}
	return nil
}

// subcommandOnly refuses a word that names none of a command's own. It does not repeat a long one, which may be an invitation.
func subcommandOnly(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, inner := range command.Commands() {
		names = append(names, inner.Name())
	}
	const longest = 20
	return fmt.Errorf("%q has no command %s; %s", command.CommandPath(), fault.Quote(args[0][:min(len(args[0]), longest)]), fault.Suggest(args[0], names))
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: subcommandOnly, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(commands...)
	return command
}

// untilSignal ends a context at Ctrl-C or SIGTERM. A second one ends the process at once.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
