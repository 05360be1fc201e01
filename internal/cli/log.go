package cli

import (
	"io"
	"log/slog"

	"github.com/spf13/cobra"
)

const logLevelFlag, logFormatFlag = "log-level", "log-format"

func addLogLevel(root *cobra.Command) {
	root.PersistentFlags().Var(&choice{words: []string{"info", "debug", "warn", "error"}}, logLevelFlag,
		"the least `LEVEL` that standard error shows: debug, info (which includes progress), warn or error")
}

// addLogFormat is for the commands that run as services.
func addLogFormat(command *cobra.Command) {
	command.Flags().Var(&choice{words: []string{"text", "json"}}, logFormatFlag, "the log's `FORMAT`: text or json")
}

func logLevel(command *cobra.Command) (level slog.Level) {
	_ = level.UnmarshalText([]byte(command.Flag(logLevelFlag).Value.String())) // each choice is a level
	return level
}

func logger(command *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevel(command)}
	if format := command.Flag(logFormatFlag); format != nil && format.Value.String() == "json" {
		return slog.New(slog.NewJSONHandler(command.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(command.ErrOrStderr(), options))
}

// at returns where to write what is meant for a person, and is of some level.
func at(command *cobra.Command, level slog.Level) io.Writer {
	if level < logLevel(command) {
		return io.Discard
	}
	return command.ErrOrStderr()
}
