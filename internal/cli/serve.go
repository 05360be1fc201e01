package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/fault"
)

// size is a flag that takes bytes, with any unit.
type size int64

func (s *size) String() string { return strconv.FormatInt(int64(*s), 10) }
func (s *size) Type() string   { return "SIZE" }

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if *s = size(bytes); err != nil || *s < 1 || strings.Contains(text, ",") {
		return errors.New("write it as 500MB or 2TiB, above 0")
	}
	return nil
}

func serveCommand() *cobra.Command {
	var options coordinator.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a coordinator",
		Long: `Run a coordinator. It needs no other service: all that it knows is in its folder,
and after any stop or crash the same command takes up its jobs where they were.

The first start writes DIR/admin.profile, with which you invite sites and users.
By default it serves TLS under its own authority, which invitations pin.

With --database and --blobs it keeps all that in PostgreSQL and S3 instead, and any
number of replicas, each with a folder of its own, can serve behind a load balancer.`,
		Example: `  consort serve --dir /var/lib/consort --listen :7443 --url https://consort.example.org:7443
  consort invite zurich --profile /var/lib/consort/admin.profile`,
		Args: arguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.Dir == "" {
				return fault.Input("--dir is missing; name the coordinator's folder, which the first start makes")
			}
			if options.Quota.Jobs < 1 {
				return fault.Input("--quota-jobs must be at least 1")
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			options.Log = logger(command)
			server, err := coordinator.Open(command.Context(), options)
			if err != nil {
				return err
			}
			return server.Serve(ctx)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Dir, "dir", "", "the coordinator's folder `DIR`")
	addPlace(command, &options.Database, &options.Blobs)
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:7443", "the `HOST:PORT` to listen on; :PORT is every interface")
	flags.StringVar(&options.URL, "url", "", "the `URL` by which sites reach it (default from --listen, or this machine's name)")
	flags.StringVar(&options.CertFile, "tls-cert", "", "serve the certificate chain in this PEM `FILE`, and follow its renewals")
	flags.StringVar(&options.KeyFile, "tls-key", "", "the PEM `FILE` of that certificate's key")
	flags.BoolVar(&options.BehindProxy, "behind-proxy", false, "serve plain HTTP, for a proxy that ends TLS at --url")
	flags.BoolVar(&options.ResetAdmin, "reset-admin", false, "write a new admin.profile, and void the earlier one")
	flags.StringVar(&options.Advertise, "advertise", "", "the `HOST:PORT` by which other replicas reach this one (default from --listen, or this machine's name)")
	flags.Var((*days)(&options.Drain), "drain", "at SIGTERM, fail /healthz but go on serving for this `DURATION`")
	flags.Var((*days)(&options.Retain), "retain", "delete all but the ledger of a job, its model too, this `DURATION` after its end, such as 90d (default never)")
	flags.Lookup("retain").DefValue = ""
	flags.IntVar(&options.Quota.Jobs, "quota-jobs", coordinator.DefaultQuotaJobs, "an account may have `N` jobs under way")
	flags.Var((*size)(&options.Quota.Bytes), "quota-bytes", "the `SIZE` of the models and waiting payloads that an account's jobs may hold, such as 50GB (default any)")
	addLogFormat(command)
	addMetrics(command, &options.Metrics)
	return command
}
