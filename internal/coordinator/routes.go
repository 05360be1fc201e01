package coordinator

import (
	"context"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/web"
	"github.com/consort-fl/consort/internal/wire"
)

// rule says who may call a route, and how large its request may be.
type rule struct {
	roles    []string // none: anyone
	maxBytes int64
}

const maxCallBytes = 8 << 20 // twice a job file, for JSON's escapes

var (
	anyone   = rule{maxBytes: 4 << 10}
	admins   = rule{[]string{identity.Admin}, 4 << 10}
	users    = rule{[]string{identity.Admin, identity.User}, 4 << 10}
	sites    = rule{[]string{identity.Site}, 1 << 20}
	accounts = rule{[]string{identity.Site, identity.User, identity.Admin}, 4 << 10}
	messages = rule{accounts.roles, 1 << 20}

	healthRoute   = "GET /healthz"
	aliveRoute    = "GET /livez"
	downloadRoute = "GET " + wire.BlobPath("{job}", "{hash}")
	uploadRoute   = "PUT " + wire.UploadPath("{slot}", "{hash}")
	exchangeRoute = "POST " + wire.ExchangePath("{job}")

	reportRoute  = "GET /v1/jobs/{job}/report"
	homeRoute    = "GET /{$}"
	pagesRoute   = "GET " + web.Path + "{file...}"
	signInRoute  = "POST " + web.Path + "session"
	signOutRoute = "DELETE " + web.Path + "session"
)

// rules is the first check on every call. Which jobs, tasks and blobs a caller may touch is then up to the handler.
var rules = map[string]rule{
	healthRoute:   anyone,
	aliveRoute:    anyone,
	downloadRoute: accounts,
	uploadRoute:   {accounts.roles, wire.MaxBlobBytes},
	exchangeRoute: {sites.roles, shard.MaxMessageBytes},

	reportRoute:  users,
	homeRoute:    anyone,
	pagesRoute:   anyone,
	signInRoute:  anyone,
	signOutRoute: anyone,

	wire.DashboardServiceCreateLinkProcedure:    accounts,
	wire.DashboardServiceGetCallerProcedure:     accounts,
	wire.DashboardServiceListOverviewsProcedure: accounts,
	wire.DashboardServiceGetOverviewProcedure:   accounts,
	wire.DashboardServiceGetCurvesProcedure:     users,
	wire.DashboardServiceGetTimelineProcedure:   accounts,
	wire.DashboardServiceGetLineageProcedure:    accounts,

	wire.AccountServiceEnrolProcedure:        anyone,
	wire.AccountServiceChallengeProcedure:    anyone,
	wire.AccountServiceSignInProcedure:       anyone,
	wire.AccountServiceInviteProcedure:       admins,
	wire.AccountServiceListAccountsProcedure: admins,
	wire.AccountServiceRevokeProcedure:       admins,
	wire.AccountServiceListDataProcedure:     users,

	wire.JobServiceSubmitJobProcedure:      {users.roles, maxCallBytes},
	wire.JobServiceGetJobProcedure:         users,
	wire.JobServiceListJobsProcedure:       users,
	wire.JobServiceWatchJobProcedure:       users,
	wire.JobServiceCancelJobProcedure:      users,
	wire.JobServiceResumeJobProcedure:      users,
	wire.JobServiceGetResultProcedure:      users,
	wire.JobServiceListModelsProcedure:     accounts,
	wire.JobServiceGetModelProcedure:       accounts,
	wire.JobServiceDeleteModelProcedure:    accounts,
	wire.JobServiceSetReaderProcedure:      accounts,
	wire.JobServiceStartValuationProcedure: users,
	wire.JobServiceSubmitStatsProcedure:    {users.roles, maxCallBytes},

	wire.LedgerServiceGetHeadProcedure:       accounts,
	wire.LedgerServiceReadLedgerProcedure:    accounts,
	wire.LedgerServiceAddCreditsProcedure:    messages,
	wire.LedgerServiceAcceptHistoryProcedure: accounts,

	wire.CustomServiceCreateCustomJobProcedure: {users.roles, maxCallBytes},
	wire.CustomServiceListCustomJobsProcedure:  accounts,
	wire.CustomServiceGetCustomJobProcedure:    accounts,
	wire.CustomServiceJoinProcedure:            accounts,
	wire.CustomServiceLeaveProcedure:           accounts,
	wire.CustomServiceListMembersProcedure:     accounts,
	wire.CustomServiceSendProcedure:            messages,
	wire.CustomServiceReceiveProcedure:         accounts,
	wire.CustomServiceAcknowledgeProcedure:     messages,

	wire.SiteServiceAnnounceProcedure:      sites,
	wire.SiteServicePollProcedure:          sites,
	wire.SiteServiceSetMembershipProcedure: sites,
	wire.SiteServiceReplyProcedure:         sites,
	wire.SiteServiceFindShardsProcedure:    sites,

	wire.ShardServiceAnnounceShardProcedure: {[]string{identity.Shard}, 1 << 20},
}

func (c *Coordinator) routes() http.Handler {
	g := &gate{c, http.NewServeMux(), connecthttp.NewErrorWriter()}
	calls := connect.NewServer(func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			return c.refusal(ctx, spec.Procedure, next(ctx, spec, stream))
		}
	})
	wire.RegisterAccountServiceHandler(calls, accountService{c})
	wire.RegisterJobServiceHandler(calls, jobService{c})
	wire.RegisterSiteServiceHandler(calls, siteService{c})
	wire.RegisterLedgerServiceHandler(calls, ledgerService{c})
	wire.RegisterCustomServiceHandler(calls, customService{c})
	wire.RegisterShardServiceHandler(calls, shardService{c})
	wire.RegisterDashboardServiceHandler(calls, dashboardService{c})
	connecthttp.Mount(g, calls, connecthttp.WithReadMaxBytes(maxCallBytes), connecthttp.WithCompressors())
	for route, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		healthRoute: c.health, aliveRoute: alive, downloadRoute: c.download, uploadRoute: c.upload, exchangeRoute: c.exchange,
		reportRoute: c.report, homeRoute: web.Home, pagesRoute: web.Page, signInRoute: c.openSession, signOutRoute: c.closeSession,
	} {
		g.Handle(route, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.refuse(w, r, handle(w, r)) }))
	}
	return g.mux
}
