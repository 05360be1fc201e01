package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
	"github.com/consort-fl/consort/internal/starter"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init FILE",
		Short: "Write a job file that fits a data file",
		Long: `Write a commented job file that fits a data file, folder or URL, and runs as it is.
It says what it has guessed, such as the label, and which columns it has left out.`,
		Example: "  consort init examples/clinics/north.csv --label readmitted\n  consort simulate job.yaml",
		Args:    arguments,
	}
	var request starter.Request
	var labels string
	command.Flags().StringVar(&request.Label, "label", "", "the `COLUMN` to predict (default one named like a label, else the last)")
	output := command.Flags().StringP("output", "o", "job.yaml", "the `FILE` to write")
	overwrite := command.Flags().Bool("overwrite", false, "replace a file of that name")
	addLabels(command, &labels)
	reading := addReading(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		from := job.Source{Inputs: job.Paths{args[0]}, Labels: labels}
		if err := checkNewJob(from, *output, *overwrite); err != nil {
			return err
		}
		if request.Reading, err = reading(); err == nil {
			request.Found, err = data.Inspect(command.Context(), from, request.Reading)
		}
		if err != nil {
			return err
		}
		request.Source = from.Map(func(path string) string { return seenFrom(filepath.Dir(*output), path) })
		draft, err := starter.Write(request)
		if err != nil {
			return fmt.Errorf("%s: %w", source.Redacted(args[0]), err)
		}
		err = writeOutput(*output, func(w io.Writer) error {
			_, err := io.WriteString(w, draft.Text)
			return err
		})
		if err != nil {
			return err
		}
		for _, guess := range draft.Guesses {
			fmt.Fprintf(at(command, slog.LevelWarn), "Check: %s.\n", guess)
		}
		return say(command, "Wrote %s. Run it with:\n  consort simulate %s", fault.Printable(*output), shellWord(*output))
	}
	return command
}

func checkNewJob(from job.Source, output string, overwrite bool) error {
	existing, err := os.Stat(output)
	if err == nil && (!overwrite || !existing.Mode().IsRegular()) {
		return existsAlready(output)
	}
	for _, path := range from.Paths() {
		if source.HasCredentials(path) {
			return fault.Input("%s holds a password or a key, which a job file must not; put it in the environment", source.Redacted(path))
		}
		if strings.Contains(path, "{version}") {
			return fault.Input("%s has {version} in its name, which a job would fill in; rename it", path)
		}
		if input, err := os.Stat(path); err == nil && os.SameFile(input, existing) {
			return fault.Input("%s is the data; choose another -o", output)
		} else if source.IsPipe(path) {
			return fault.Input("%s is a pipe, which the job could not read again; save it as a file", path)
		}
	}
	return nil
}

// seenFrom respells a path for a job file in some folder.
func seenFrom(dir, path string) string {
	if source.IsURL(path) || filepath.IsAbs(path) {
		return path
	}
	absolute, _ := filepath.Abs(path) // without a working folder, the data could not have been read
	if dir, err := filepath.Abs(dir); err == nil {
		if relative, err := filepath.Rel(dir, absolute); err == nil {
			return filepath.ToSlash(relative)
		}
	}
	return absolute
}
