package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/report"
)

func inspectCommand() *cobra.Command {
	var labels string
	var reading func() (job.Reading, error)
	var show func(any, func(io.Writer) error) error
	command := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show how a data file is read",
		Long: `Show how a data file, folder or URL is read: its format and header, and what each column holds.

It warns of likely ids, constant columns, and those that need a setting. If some
column is at fault, it still shows all, then says why, and exits with 2.`,
		Example: "  consort inspect examples/clinics/north.csv",
		Args:    arguments,
		RunE: func(command *cobra.Command, args []string) error {
			settings, err := reading()
			if err != nil {
				return err
			}
			found, err := data.Inspect(command.Context(), job.Source{Inputs: job.Paths{args[0]}, Labels: labels}, settings)
			if err != nil {
				return err
			}
			err = show(found, func(w io.Writer) error {
				defer warnOf(command, found.Warnings)
				return writeInspection(w, found)
			})
			if err == nil && len(found.Problems) > 0 {
				return fault.Input("%s", strings.Join(found.Problems, "\n"))
			}
			return err
		},
	}
	addLabels(command, &labels)
	reading, show = addReading(command), addJSON(command)
	return command
}

func addLabels(command *cobra.Command, labels *string) {
	command.Flags().StringVar(labels, "labels", "", "the `FILE` of labels, when the inputs are an array")
}

// addReading gives a command the flags that settle what a data file leaves open.
func addReading(command *cobra.Command) func() (job.Reading, error) {
	var r job.Reading
	flags := command.Flags()
	flags.StringVar(&r.Sheet, "sheet", "", "the `NAME` of a workbook's sheet")
	flags.StringVar(&r.Decimal, "decimal", "", "the decimal `MARK` where the file leaves it open: point or comma")
	flags.StringVar(&r.Dates, "dates", "", "the `ORDER` of dates where the file leaves it open: day_first, month_first or year_first")
	flags.IntVar(&r.EarliestYear, "earliest-year", 0, "the first `YEAR` that two digits can mean, such as 1940")
	return func() (job.Reading, error) { return r, r.Check() }
}

func writeInspection(w io.Writer, found *data.Inspection) error {
	about := wordTable("Format", strings.TrimSuffix(found.Format+", "+found.Compression, ", "))
	line := func(name, value string) {
		if value != "" && value != "0" {
			about.add(name, value)
		}
	}
	if found.Files > 1 {
		line("Files", strconv.Itoa(found.Files))
	}
	line("Sheet", found.Sheet)
	line("Encoding", found.Encoding)
	line("Separator", map[string]string{",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "spaces"}[found.Separator])
	if found.HeaderLine > 0 {
		line("Header", fmt.Sprint("line ", found.HeaderLine))
	} else if !found.Header && found.Image == nil {
		line("Header", "none")
	}
	if found.Skipped > 0 {
		shown := found.SkippedLines[:min(found.Skipped, 10)]
		more := map[bool]string{true: ", ..."}[found.Skipped > len(shown)]
		line("Skipped", fmt.Sprintf("%s: %s%s", report.Plural(found.Skipped, "line"), strings.ReplaceAll(strings.Trim(fmt.Sprint(shown), "[]"), " ", ", "), more))
	}
	line("Rows", strconv.Itoa(found.Rows))
	line("Images", shape(found.Image))
	line("Highest index", fmt.Sprint(found.Width))
	if err := about.write(w); err != nil || len(found.Columns) == 0 {
		return err
	}
	columns := wordTable("Column", "Type", "Missing", "Values")
	for _, c := range found.Columns {
		kind := c.Type
		if detail := cmp.Or(c.Holds, map[string]string{"comma": "decimal comma"}[c.Decimal]); detail != "" {
			kind += " (" + detail + ")"
		}
		columns.add(runewidth.Truncate(c.Name, 40, "..."), kind, strconv.Itoa(c.Missing), valuesOf(&c))
	}
	fmt.Fprintln(w)
	return columns.write(w)
}

func valuesOf(c *data.ColumnProfile) string {
	const room = 50
	if c.Min != nil {
		show := func(value float64) string { return strconv.FormatFloat(value, 'g', 10, 64) }
		if c.Holds == data.HoldsDates {
			show = data.DateText
		}
		return show(*c.Min) + " to " + show(*c.Max)
	}
	var shown []string
	for _, top := range c.Top {
		if len(strings.Join(shown, ", ")) < room {
			shown = append(shown, fmt.Sprintf("%s (%d)", runewidth.Truncate(top.Value, 24, "..."), top.Rows))
		}
	}
	if c.Distinct > len(shown) {
		shown = append(shown, fmt.Sprint("and ", c.Distinct-len(shown), " more"))
	}
	return strings.Join(shown, ", ")
}
