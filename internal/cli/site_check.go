package cli

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/site"
)

type checkView struct {
	Site        string         `json:"site,omitempty"`
	Coordinator string         `json:"coordinator,omitempty"`
	Proxy       string         `json:"proxy,omitempty"`
	Key         string         `json:"key_fingerprint,omitempty"`
	WholeKey    string         `json:"key,omitempty"`
	Connected   bool           `json:"connected"`
	Problem     string         `json:"problem,omitempty"` // with the connection
	SkewSeconds int            `json:"clock_ahead_seconds"`
	Running     bool           `json:"running"`
	Policy      site.Policy    `json:"policy"`
	Charges     site.Charges   `json:"charges,omitempty"`
	Files       []site.Checked `json:"files,omitempty"`
	Trainers    []site.Trainer `json:"trainers,omitempty"`
	Job         *site.Review   `json:"job,omitempty"`
}

func siteCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [JOB]",
		Short: "Test the connection, site.yaml and the data",
		Long: `Test the connection, site.yaml and every data file. With a job's id or a job file, read
the data as that job would, and show its faults with the cells that the coordinator
is not told. Nothing about the data is sent.`,
		Example: "  consort site check --dir DIR\n  consort site check job.yaml --dir DIR",
	}
	caFile := command.Flags().String("ca-file", "", caFileUsage)
	show := addJSON(command)
	return atSite(command, func(folder site.Folder, args []string) error {
		config, err := folder.Config()
		if err != nil {
			return err
		}
		view := &checkView{Running: folder.IsRunning(), Policy: config.Policy}
		if view.Charges, err = folder.Charges(); err != nil {
			return err
		}
		if err := view.connect(command, folder, *caFile); err != nil {
			view.Problem = err.Error()
		}
		if len(args) == 0 {
			view.Files, view.Trainers = folder.CheckData(config), folder.CheckTrainers(config)
		} else if view.Job, err = folder.ReviewJob(view.Site, args[0], config); err != nil {
			return err
		}
		return cmp.Or(show(view, view.write), view.verdict())
	})
}

func (v *checkView) connect(command *cobra.Command, folder site.Folder, caFile string) error {
	profile, err := folder.Profile(caFile)
	if err != nil {
		return err
	}
	v.Site, v.Coordinator, v.Key = profile.Name, profile.URL, identity.Fingerprint(profile.PublicKey())
	v.WholeKey = hex.EncodeToString(profile.PublicKey())
	if request, err := http.NewRequestWithContext(command.Context(), http.MethodGet, profile.URL, nil); err == nil {
		if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil {
			v.Proxy = proxy.Host // without its password
		}
	}
	client, err := remote.New(profile, remote.Options{Log: logger(command)})
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Token(command.Context())
	v.Connected, v.SkewSeconds = err == nil, int(client.ClockSkew().Seconds())
	return err
}

func (v *checkView) verdict() error {
	var problems []string
	for _, file := range v.Files {
		if file.Problem != "" {
			problems = append(problems, file.Problem)
		}
	}
	for _, trainer := range v.Trainers {
		if trainer.Problem != "" {
			problems = append(problems, trainer.Problem)
		}
	}
	if v.Job != nil && v.Job.Problem != "" {
		problems = append(problems, v.Job.Problem)
	} else if v.Job == nil && v.Files == nil {
		problems = append(problems, "the site offers no data; add a data set to site.yaml")
	}
	if problems != nil {
		return fault.Input("%s", fault.Lines(strings.Join(append(problems, v.Problem), "\n")))
	}
	if !v.Connected {
		return errors.New(v.Problem)
	}
	return nil
}

func (v *checkView) write(w io.Writer) error {
	t := wordTable("Connection:", "FAILED")
	if v.Connected {
		t = wordTable("Connection:", fmt.Sprintf("ok; %s knows this site as %s, with the key %s", v.Coordinator, v.Site, v.Key))
	}
	if v.WholeKey != "" {
		t.add("For peers:", fmt.Sprintf("%s: %s", v.Site, v.WholeKey))
	}
	if v.Proxy != "" {
		t.add("Proxy:", v.Proxy)
	}
	if skew := time.Duration(v.SkewSeconds) * time.Second; skew.Abs() > site.MuchSkew {
		t.add("Clock:", fmt.Sprintf("%v off the coordinator's; only the times in the site's log depend on it", skew.Abs().Round(time.Minute)))
	}
	t.add("Agent:", map[bool]string{true: "running", false: "not running"}[v.Running])
	users := "any user"
	if v.Policy.Users != nil {
		users = cmp.Or(fault.List(v.Policy.Users), "no user")
	}
	t.add("Policy:", fmt.Sprintf("%s approval, for %s; min_rows %d, min_count %d", v.Policy.Approval, users, v.Policy.MinRows, v.Policy.MinCount))
	addProtection(t, &v.Policy.Protection, v.Charges)
	for _, trainer := range v.Trainers {
		t.add("Trainer:", fmt.Sprintf("%s: %s; %s", trainer.Name, map[bool]string{true: "found", false: "FAILED"}[trainer.Problem == ""], commandLine(trainer.Command)))
	}
	for _, file := range v.Files {
		t.add("")
		if file.Unreadable != "" {
			t.add("Data set:", fmt.Sprintf("%s, %s: for trainers only; %s", file.Data, file.Split, file.Path))
			t.add("", "Consort's own models cannot read it: "+file.Unreadable)
			continue
		}
		if file.Problem != "" {
			t.add("Data set:", fmt.Sprintf("%s, %s: FAILED", file.Data, file.Split))
			continue
		}
		t.add("Data set:", fmt.Sprintf("%s, %s: ok; %s in %s", file.Data, file.Split, report.Plural(file.Rows, "row"), file.Path))
		if file.Versions != nil {
			t.add("Versions:", fault.List(file.Versions))
		}
		if t.addWrapped("Jobs may read:", columnsOf(file.File)); file.Unread > 0 {
			t.add("Hidden:", report.Plural(file.Unread, "other column"))
		}
		for _, note := range file.Notes {
			t.add("Warning:", note)
		}
	}
	var text strings.Builder
	if _ = t.write(&text); v.Job != nil {
		text.WriteString("\n")
		writeReview(&text, v.Job)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
