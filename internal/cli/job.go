package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/wire"
)

func jobCommand() *cobra.Command {
	return group("job", "Run jobs on a coordinator's sites",
		jobSubmitCommand(), jobWaitCommand(), jobListCommand(), jobShowCommand(), jobCancelCommand(), jobResumeCommand(), jobSchemaCommand())
}

type jobView struct {
	ID      string       `json:"id"`
	Kind    string       `json:"kind"`
	Name    string       `json:"name"`
	Owner   string       `json:"owner"`
	Data    string       `json:"data"`
	State   string       `json:"state"`
	Round   int32        `json:"round"`
	Rounds  int32        `json:"rounds"`
	Reason  string       `json:"reason,omitempty"`
	Created time.Time    `json:"created"`
	Ended   time.Time    `json:"ended,omitzero"`
	Members []memberView `json:"members,omitempty"`
}

type memberView struct {
	Site    string `json:"site"`
	State   string `json:"state"`
	Online  bool   `json:"online"`
	Awaited bool   `json:"awaited"`
	Reason  string `json:"reason,omitempty"`
}

func viewOf(j *wire.Job) jobView {
	view := jobView{j.Id, j.Kind, j.Name, j.Owner, j.Data, j.State, j.Round, j.Rounds, j.Reason, timeOf(j.Created), timeOf(j.Ended), nil}
	for _, m := range j.Members {
		view.Members = append(view.Members, memberView{m.Site, m.State, m.Online, m.Awaited, m.Reason})
	}
	return view
}

func (v jobView) progress() string {
	if v.Kind == wire.StatsKind {
		return "(stats)"
	}
	if v.State == wire.Done || v.Kind == wire.CustomKind {
		return fmt.Sprint(v.Round)
	}
	return fmt.Sprintf("%d/%d", v.Round, v.Rounds)
}

func (v jobView) dataSet() string { return cmp.Or(v.Data, "("+v.Kind+")") }

func jobListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List this account's jobs or, for an admin, all", Example: "  consort job list"}
	show := addJSON(command)
	connected(command, func(ctx context.Context, client *remote.Client, _ []string) error {
		response, err := client.Jobs.ListJobs(ctx, &wire.ListJobsRequest{})
		if err != nil {
			return err
		}
		views, t := []jobView{}, wordTable("id", "owner", "data", "state", "round", "submitted")
		for _, j := range response.Jobs {
			v := viewOf(j)
			views = append(views, v)
			t.add(v.ID, v.Owner, v.dataSet(), v.State, v.progress(), moment(v.Created))
		}
		return show(views, t.orElse("There is no job yet."))
	})
	return command
}

func jobShowCommand() *cobra.Command {
	command := &cobra.Command{Use: "show ID", Short: "Show a job's state, and whom it waits for and why", Example: "  consort job show heart-x7k2pq --json"}
	show := addJSON(command)
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		response, err := client.Jobs.GetJob(ctx, &wire.GetJobRequest{JobId: args[0]})
		if err != nil {
			return err
		}
		v := viewOf(response.Job)
		return show(v, v.write)
	})
	return command
}

func (v jobView) write(w io.Writer) error {
	facts := wordTable("Job:", v.ID)
	facts.add("Name:", v.Name)
	facts.add("Owner:", v.Owner)
	facts.add("Data:", v.dataSet())
	facts.add("Submitted:", moment(v.Created))
	facts.add("State:", strings.TrimSuffix(v.State+" since "+moment(v.Ended), " since -"))
	switch v.Kind {
	case wire.StatsKind:
		facts.add("Kind:", "summary statistics, without training")
	case wire.ValuationKind:
		facts.add("Trainings:", v.progress())
	default:
		facts.add("Round:", v.progress())
	}
	label := "Reason:"
	for line := range strings.Lines(v.Reason) {
		facts.add(label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
	if err := facts.write(w); err != nil || v.Members == nil {
		return err
	}
	members := wordTable("site", "state", "")
	members.indent = "  "
	for _, m := range v.Members {
		if m.Awaited {
			m.Reason = "awaited: " + m.Reason
		}
		members.add(m.Site, m.State, m.Reason)
	}
	fmt.Fprintln(w)
	return members.write(w)
}

func jobCancelCommand() *cobra.Command {
	command := &cobra.Command{Use: "cancel ID", Short: "End a job for good, and stop its sites' work", Example: "  consort job cancel heart-x7k2pq"}
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		if _, err := client.Jobs.CancelJob(ctx, &wire.CancelJobRequest{JobId: args[0]}); err != nil {
			return err
		}
		return say(command, "Cancelled %s.", args[0])
	})
	return command
}

func jobResumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume ID",
		Short: "Take up a failed job again, from its last round",
		Long: `Take up a failed job again from its last round, once the cause is mended: a site is
back, a file is restored, a disk has room. It ends in the model that it would have had.`,
		Example: "  consort job resume heart-x7k2pq",
	}
	connected(command, func(ctx context.Context, client *remote.Client, args []string) error {
		if _, err := client.Jobs.ResumeJob(ctx, &wire.ResumeJobRequest{JobId: args[0]}); err != nil {
			return err
		}
		return say(command, "Resumed. To follow it:\n  consort job wait %s", fault.Printable(args[0]))
	})
	return command
}
