package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
)

const jsonFlag = "json"

// addJSON gives a command --json. The function that it returns prints a value so, or else has plain write it for people.
func addJSON(command *cobra.Command) func(value any, plain func(io.Writer) error) error {
	asJSON := command.Flags().Bool(jsonFlag, false, "print JSON")
	return func(value any, plain func(io.Writer) error) error {
		if !*asJSON {
			return plain(command.OutOrStdout())
		}
		content, err := json.MarshalIndent(value, "", "  ")
		if err != nil {
			return err
		}
		return say(command, "%s", printableJSON(content))
	}
}

// printableJSON escapes what a terminal would act on and encoding/json leaves alone, such as C1 controls and right-to-left overrides.
func printableJSON(content []byte) (escaped []byte) {
	for _, r := range string(content) {
		if r == '\n' || strconv.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// say prints a line of a command's result.
func say(command *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintf(command.OutOrStdout(), format+"\n", args...)
	return err
}

// reportLine names a command's report, if it has a folder for one.
func reportLine(dir, page string) string {
	if dir == "" {
		return ""
	}
	return "The report is " + fault.Printable(filepath.Join(dir, page)) + ".\n"
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}

func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04 MST")
}

func shape(lengths []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(lengths), "[]"), " ", "x")
}

// decodeText returns UTF-8, also of what Windows has saved as UTF-16.
func decodeText(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content) // what is invalid is replaced
	return strings.ToValidUTF8(string(text), "\ufffd")
}

func holdsAlready(dir, what string) error {
	return fault.Input("%s holds %s; pass --overwrite to replace that, or choose another --out", dir, what)
}

func existsAlready(path string) error {
	return fault.Input("%s exists already; choose another -o, or replace a file with --overwrite", path)
}

// writeOutput writes the file of a command's -o, whole or not at all.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		return fault.Input("-o takes a file's name; this output is checked before it is kept, so it cannot go to standard output")
	}
	err := disk.Replace(path, write)
	if cause := disk.Cause(err); cause != err { //nolint:errorlint // it asks whether Cause has unwrapped anything
		return fault.Input("%s cannot be written: %w; choose another -o", path, cause)
	}
	return err
}

func warnOf(command *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(at(command, slog.LevelWarn), "Warning:", fault.Lines(note))
	}
}
