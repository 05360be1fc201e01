package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/wire"
)

func warnIfStopped(command *cobra.Command, folder site.Folder, consequence string) {
	if !folder.IsRunning() {
		fmt.Fprintf(at(command, slog.LevelWarn), "Warning: the agent is not running, so %s.\n", consequence)
	}
}

func sitePendingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "pending",
		Short:   "Show the jobs that wait for approval: who asks, what is read, and what will leave",
		Example: "  consort site pending --dir DIR",
	}
	show := addJSON(command)
	return atSite(command, func(folder site.Folder, _ []string) error {
		reviews, err := folder.Pending()
		if err != nil {
			return err
		}
		warnIfStopped(command, folder, "newer jobs are not shown")
		return show(append([]*site.Review{}, reviews...), func(w io.Writer) error {
			var text strings.Builder
			if reviews == nil {
				text.WriteString("No job waits for approval.\n")
			}
			for _, review := range reviews {
				writeReview(&text, review)
				fmt.Fprintf(&text, "\n  consort site approve %[1]s --dir %[2]s\n  consort site reject %[1]s --dir %[2]s\n\n", review.ID, shellWord(string(folder)))
			}
			_, err := io.WriteString(w, text.String())
			return err
		})
	})
}

func writeReview(w io.Writer, r *site.Review) {
	if r.ID != "" {
		fmt.Fprintf(w, "Job %s, from %s, received %s\n", r.ID, fault.Printable(r.Owner), moment(r.Received))
	}
	t := wordTable("It trains:", fmt.Sprintf("a %s model, %s, by %s in at most %s", r.Model, fault.Quote(r.Name), r.Strategy, report.Plural(r.Rounds, "round")))
	label, caution, result := "To predict:", "No row is sent, but these are not masked or noised, and can reveal much about single rows.", "the job's owner and its other sites get the model"
	if r.Stats {
		t = wordTable("It asks for:", "summary statistics only. It trains nothing, and approving it allows no training.")
		label, result = "Outcome:", "the job's owner gets a table with this site's figures under its name"
		caution = fmt.Sprintf("No row is sent, and no category, mean or spread of fewer than %d %s (policy.min_count).", r.MinCount, map[bool]string{false: "rows", true: "groups"}[r.Group != ""])
	} else if r.Values != "" {
		result = "the job's owner gets the values"
	}
	t.indent = "  "
	if r.Values != "" {
		t.add("", fmt.Sprintf("It does so %d times, with different sets of sites, to find each one's contribution to the job %s.", r.Trainings, r.Values))
		t.add("", "The coordinator then sees models that were trained on this site's rows alone.")
	}
	if r.External {
		t.add("", "This site is external: its rows only test the model.")
	}
	if r.Sites != nil {
		t.add("With:", fault.List(r.Sites))
	}
	t.add("Data set:", r.Data)
	for _, file := range r.Files {
		if r.Trainer != nil {
			t.add("It reads:", fmt.Sprintf("%s (%s)", file.Path, file.Split))
		} else {
			t.add("It reads:", fmt.Sprintf("%s (%s rows: %d)", file.Path, file.Split, file.Rows))
		}
	}
	if trainer := r.Trainer; trainer != nil {
		t.add("It runs:", fmt.Sprintf("this site's trainer %s: %s", fault.Quote(trainer.Name), cmp.Or(commandLine(trainer.Command), "not in site.yaml")))
		t.add("With settings:", cmp.Or(string(trainer.Settings), "none"))
		t.add("", "That script decides what is read, and what the weights and metrics hold.")
	} else if r.Files != nil {
		t.addWrapped("Columns:", columnsOf(r.Files[0]))
		t.add(label, r.Label)
		if r.Classes != nil {
			t.addWrapped("Its values:", r.Classes)
		}
		if r.Group != "" {
			t.add("Grouped by:", r.Group+", whose values stay here")
		}
		if unread := r.Files[0].Unread; unread > 0 {
			t.add("Not read:", report.Plural(unread, "other column"))
		}
	}
	label = "What leaves:"
	for _, sends := range r.Sends {
		t.add(label, "- "+sends)
		label = ""
	}
	if !addGuarantee(t, &r.Guarantee) {
		t.add("", caution)
	}
	seenBy := "the coordinator"
	if r.Shards > 0 {
		seenBy += " and " + report.Plural(r.Shards, "shard") + " that it chooses, to which this site connects"
	}
	t.add("Who sees it:", seenBy+"; "+result)
	for _, file := range r.Files {
		for _, note := range file.Notes {
			t.add("Warning:", note)
		}
	}
	if r.Problem != "" {
		t.add("Problem:", r.Problem)
	}
	_ = t.write(w) // the caller's writer is in memory
}

func commandLine(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = shellWord(arg)
	}
	return strings.Join(words, " ")
}

// columnsOf names every column: an operator must not approve what they have not seen.
func columnsOf(file site.File) (names []string) {
	if file.Sparse != nil {
		return []string{"sparse rows with indices up to " + count(int64(file.Sparse.Width))}
	}
	if file.Image != nil {
		return []string{"images of " + shape(file.Image)}
	}
	for _, column := range file.Columns {
		if column.Categorical {
			column.Name += " (categories)"
		}
		names = append(names, column.Name)
	}
	return names
}

func decideCommand(use, short, state, done string) *cobra.Command {
	command := &cobra.Command{Use: use + " ID", Short: short, Example: "  consort site " + use + " heart-x7k2pq --dir DIR"}
	reason := new(string)
	if state != wire.Joined {
		command.Flags().StringVar(reason, "reason", "", "a `TEXT` for the job's owner")
	}
	return atSite(command, func(folder site.Folder, args []string) error {
		if err := folder.Decide(args[0], state, decodeText([]byte(*reason))); err != nil {
			return err
		}
		warnIfStopped(command, folder, "the coordinator hears of this at its next start")
		return say(command, done, args[0])
	})
}

func siteApproveCommand() *cobra.Command {
	return decideCommand("approve", "Let a job read the site's data", wire.Joined, "Approved %s.")
}

func siteRejectCommand() *cobra.Command {
	return decideCommand("reject", "Refuse a job", wire.Declined, "Rejected %s.")
}

func siteLeaveCommand() *cobra.Command {
	return decideCommand("leave", "Stop taking part in a job, for good", wire.Left, "Left %s. Nothing more of the site's data goes to it; what has gone stays in its model.")
}
