package coordinator_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/shard"
	"github.com/consort-fl/consort/internal/wire"
)

// stockClient knows nothing of Consort but ca.pem, and never tries again.
func (f *federation) stockClient() *http.Client {
	roots := x509.NewCertPool()
	if content, err := os.ReadFile(filepath.Join(f.options.Dir, identity.CertificateFile)); err == nil {
		roots.AppendCertsFromPEM(content)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ExpectContinueTimeout: patience}}
	f.Cleanup(client.CloseIdleConnections)
	return client
}

func (f *federation) request(method, path string, body []byte) *http.Request {
	return must(http.NewRequestWithContext(f.ctx, method, f.admin.Profile().URL+path, bytes.NewReader(body)))
}

func (f *federation) call(procedure string, message proto.Message) *http.Request {
	request := f.request(http.MethodPost, procedure, must(protojson.Marshal(message)))
	request.Header.Set("Content-Type", "application/json")
	return request
}

func (f *federation) upload(slot string, content []byte) *http.Request {
	request := f.request(http.MethodPut, wire.UploadPath(slot, wire.Hash(content)), content)
	request.Header.Set(wire.UploadOffset, "0")
	request.Header.Set(wire.UploadLength, strconv.Itoa(len(content)))
	return request
}

// outcome returns "ok" or the code of a refusal, and the response's headers.
func outcome(client *http.Client, request *http.Request, token string) (string, http.Header) {
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error(), nil
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	body, _ := io.ReadAll(response.Body)
	var refusal struct{ Code string }
	switch {
	case response.StatusCode == http.StatusOK:
		return "ok", response.Header
	case json.Unmarshal(body, &refusal) != nil:
		return response.Status, response.Header
	}
	return refusal.Code, response.Header
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	f := newFederation(t)
	member, outsider := f.scripted("west"), f.scripted("east")
	owner, other, revoked := f.account("olga", identity.User), f.account("uma", identity.User), f.account("rex", identity.Admin)
	roles := []string{"anonymous", "revoked", "non-member", "other user", "member", "owner", "admin", "shard"}
	tokens := []string{""}
	for _, client := range []*remote.Client{revoked, outsider.Client, other, member.Client, owner, f.admin, f.account("shard", identity.Shard)} {
		tokens = append(tokens, must(client.Token(f.ctx)))
	}
	f.revoke("rex")

	done, deleted, cancelled := member.finished(owner), member.finished(owner), f.submit(owner, westAlone)
	running := f.submit(owner, westAlone, largeModel)
	member.join(running)
	task := member.workUntilTraining(running, 1)
	output, model := member.compute(task), f.model(done)
	invitation, newcomer := f.invite("nina", identity.User), identity.NewProfile(identity.Address{}, "nina", identity.User)
	f.invite("gone", identity.Site)
	challenge := must(f.admin.Accounts.Challenge(f.ctx, &wire.ChallengeRequest{})).Challenge
	study, payload := f.customJob(owner, member.Client), []byte("update")
	custom, message := study.Name, messageOf(member.Client, study, "1", payload)
	slot := must(member.Custom.Send(f.ctx, message)).UploadSlot

	const (
		download, upload           = "GET /v1/jobs/{job}/blobs/{hash}", "PUT /v1/uploads/{slot}/{hash}"
		ok, signIn, denied, hidden = "ok", "unauthenticated", "permission_denied", "not_found"
		stale                      = "aborted"
		wrong, taken, noMember     = "invalid_argument", "already_exists", "failed_precondition"
	)
	var ( // in the order of roles; a shard is denied unless a row says otherwise
		anyone         = []string{ok, ok, ok, ok, ok, ok, ok, ok}
		accounts       = []string{signIn, signIn, ok, ok, ok, ok, ok}
		admins         = []string{signIn, signIn, denied, denied, denied, denied, ok}
		users          = []string{signIn, signIn, denied, ok, denied, ok, ok}
		sites          = []string{signIn, signIn, ok, denied, ok, denied, denied}
		itsOwner       = []string{signIn, signIn, denied, hidden, denied, ok, ok}
		itsMember      = []string{signIn, signIn, hidden, denied, ok, denied, denied}
		ownerAndMember = []string{signIn, signIn, hidden, hidden, ok, ok, ok}
		ownersCall     = []string{signIn, signIn, hidden, hidden, denied, ok, ok}
		membersBlob    = []string{signIn, signIn, hidden, hidden, ok, hidden, hidden}
		usersBlob      = []string{signIn, signIn, hidden, ok, hidden, ok, ok}
	)
	type row struct {
		route   string
		request *http.Request
		want    []string
	}
	rpc := func(procedure string, message proto.Message, want []string) row {
		return row{procedure, f.call(procedure, message), want}
	}
	rows := []row{
		{"GET /healthz", f.request(http.MethodGet, "/healthz", nil), anyone},
		{"GET /livez", f.request(http.MethodGet, "/livez", nil), anyone},
		{download, f.request(http.MethodGet, wire.BlobPath(done, wire.Hash(model)), nil), ownerAndMember},
		{download, f.request(http.MethodGet, wire.BlobPath(running, task.Input.Sha256), nil), membersBlob},
		{upload, f.upload(wire.ModelSlot, model), usersBlob},
		{upload, f.upload(task.Ticket, output), membersBlob},

		{"GET /{$}", f.request(http.MethodGet, "/", nil), anyone},
		{"GET /dashboard/{file...}", f.request(http.MethodGet, "/dashboard/app.js", nil), anyone},
		{"POST /dashboard/session", f.request(http.MethodPost, "/dashboard/session", []byte("no link")), slices.Repeat([]string{signIn}, len(roles))},
		{"DELETE /dashboard/session", f.request(http.MethodDelete, "/dashboard/session", nil), anyone},
		{"GET /v1/jobs/{job}/report", f.request(http.MethodGet, "/v1/jobs/"+done+"/report", nil), itsOwner},
		rpc(wire.DashboardServiceCreateLinkProcedure, &wire.CreateLinkRequest{}, accounts),
		rpc(wire.DashboardServiceGetCallerProcedure, &wire.GetCallerRequest{}, accounts),
		rpc(wire.DashboardServiceListOverviewsProcedure, &wire.ListOverviewsRequest{}, accounts),
		rpc(wire.DashboardServiceGetOverviewProcedure, &wire.GetOverviewRequest{Id: done}, ownerAndMember),
		rpc(wire.DashboardServiceGetCurvesProcedure, &wire.GetCurvesRequest{Id: done}, itsOwner),
		rpc(wire.DashboardServiceGetTimelineProcedure, &wire.GetTimelineRequest{Id: done}, ownerAndMember),
		rpc(wire.DashboardServiceGetLineageProcedure, &wire.GetLineageRequest{Id: done}, ownerAndMember),

		rpc(wire.AccountServiceEnrolProcedure, &wire.EnrolRequest{Secret: invitation.Secret, PublicKey: newcomer.PublicKey()}, anyone),
		rpc(wire.AccountServiceChallengeProcedure, &wire.ChallengeRequest{}, anyone),
		rpc(wire.AccountServiceSignInProcedure, &wire.SignInRequest{Name: "uma", Challenge: challenge, Signature: other.Sign(wire.SignInText("uma", challenge))}, anyone),
		rpc(wire.AccountServiceInviteProcedure, &wire.InviteRequest{Name: "north"}, admins),
		rpc(wire.AccountServiceListAccountsProcedure, &wire.ListAccountsRequest{}, admins),
		rpc(wire.AccountServiceRevokeProcedure, &wire.RevokeRequest{Name: "gone"}, admins),
		rpc(wire.AccountServiceListDataProcedure, &wire.ListDataRequest{}, users),

		rpc(wire.JobServiceSubmitJobProcedure, &wire.SubmitJobRequest{Text: jobText, Set: []string{westAlone}}, users),
		rpc(wire.JobServiceSubmitStatsProcedure, &wire.SubmitStatsRequest{Job: &wire.SubmitJobRequest{Text: jobText, Set: []string{westAlone}}}, users),
		rpc(wire.JobServiceGetJobProcedure, &wire.GetJobRequest{JobId: running}, itsOwner),
		rpc(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{}, users),
		rpc(wire.JobServiceWatchJobProcedure, &wire.WatchJobRequest{JobId: running}, itsOwner),
		rpc(wire.JobServiceCancelJobProcedure, &wire.CancelJobRequest{JobId: cancelled}, itsOwner),
		rpc(wire.JobServiceResumeJobProcedure, &wire.ResumeJobRequest{JobId: running}, itsOwner),
		rpc(wire.JobServiceGetResultProcedure, &wire.GetResultRequest{JobId: done}, itsOwner),
		rpc(wire.JobServiceListModelsProcedure, &wire.ListModelsRequest{}, accounts),
		rpc(wire.JobServiceGetModelProcedure, &wire.GetModelRequest{JobId: done}, ownerAndMember),
		rpc(wire.JobServiceDeleteModelProcedure, &wire.DeleteModelRequest{JobId: deleted}, ownersCall),
		rpc(wire.JobServiceSetReaderProcedure, &wire.SetReaderRequest{JobId: done, Account: "nina", MayRead: true}, ownersCall),
		rpc(wire.JobServiceStartValuationProcedure, &wire.StartValuationRequest{Valuation: &wire.Valuation{JobId: done}}, itsOwner),

		rpc(wire.LedgerServiceGetHeadProcedure, &wire.GetHeadRequest{JobId: done}, ownerAndMember),
		rpc(wire.LedgerServiceReadLedgerProcedure, &wire.ReadLedgerRequest{JobId: done, Size: 1}, ownerAndMember),
		rpc(wire.LedgerServiceAcceptHistoryProcedure, &wire.AcceptHistoryRequest{JobId: done}, []string{signIn, signIn, hidden, hidden, wrong, wrong, wrong}),
		rpc(wire.LedgerServiceAddCreditsProcedure, &wire.AddCreditsRequest{JobId: done}, ownersCall),

		rpc(wire.CustomServiceCreateCustomJobProcedure, &wire.CreateCustomJobRequest{Job: &wire.CustomJob{Name: "new", Topology: wire.Star}, Call: "1"},
			[]string{signIn, signIn, denied, ok, denied, taken, taken}),
		rpc(wire.CustomServiceListCustomJobsProcedure, &wire.ListCustomJobsRequest{}, accounts),
		rpc(wire.CustomServiceGetCustomJobProcedure, &wire.GetCustomJobRequest{JobId: custom}, ownerAndMember),
		rpc(wire.CustomServiceJoinProcedure, joining(member.Client, study), []string{signIn, signIn, hidden, hidden, ok, wrong, denied}),
		rpc(wire.CustomServiceListMembersProcedure, &wire.ListMembersRequest{JobId: custom}, ownersCall),
		rpc(wire.CustomServiceSendProcedure, message, []string{signIn, signIn, hidden, hidden, ok, wrong, wrong}),
		{upload, f.upload(slot, payload), membersBlob},
		rpc(wire.CustomServiceReceiveProcedure, &wire.ReceiveRequest{JobId: custom}, []string{signIn, signIn, hidden, hidden, ok, ok, noMember}),
		rpc(wire.CustomServiceAcknowledgeProcedure, &wire.AcknowledgeRequest{JobId: custom}, ownerAndMember),
		rpc(wire.CustomServiceLeaveProcedure, &wire.LeaveRequest{JobId: custom, Call: "2", Expel: "west"}, []string{signIn, signIn, hidden, hidden, denied, ok, denied}),

		rpc(wire.ShardServiceAnnounceShardProcedure, &wire.AnnounceShardRequest{Protocol: wire.Protocol, Url: "https://127.0.0.1:1", Pin: wire.Hash(nil), Token: "t"},
			[]string{signIn, signIn, denied, denied, denied, denied, denied, ok}),
		rpc(wire.SiteServiceFindShardsProcedure, &wire.FindShardsRequest{JobId: running}, []string{signIn, signIn, hidden, denied, stale, denied, denied}),
		{"POST /v1/jobs/{job}/exchange", f.request(http.MethodPost, wire.ExchangePath(running), must(io.ReadAll(new(shard.Message).Reader()))),
			[]string{signIn, signIn, stale, denied, stale, denied, denied}},

		rpc(wire.SiteServiceAnnounceProcedure, &wire.AnnounceRequest{Protocol: wire.Protocol}, sites),
		rpc(wire.SiteServicePollProcedure, &wire.PollRequest{}, sites),
		rpc(wire.SiteServiceSetMembershipProcedure, &wire.SetMembershipRequest{JobId: running, State: wire.Joined}, itsMember),
		rpc(wire.SiteServiceReplyProcedure, member.replyOf(task, output), itsMember), // last, since it ends the task
	}

	client := f.stockClient()
	var covered []string
	for _, row := range rows {
		covered, row.want = append(covered, row.route), append(row.want, denied)
		for i, role := range roles {
			request := row.request.Clone(f.ctx)
			request.Body = must(request.GetBody())
			if got, _ := outcome(client, request, tokens[i]); got != row.want[i] {
				t.Errorf("%s %s as %s: %s, want %s", request.Method, request.URL.Path, role, got, row.want[i])
			}
		}
	}
	if diff := cmp.Diff(coordinator.Routes(), slices.Compact(slices.Sorted(slices.Values(covered)))); diff != "" {
		t.Errorf("every route needs a row (-served +covered):\n%s", diff)
	}
}

func TestOnlyATokenOfThisCoordinatorSignsIn(t *testing.T) {
	f := newFederation(t)
	admins, users := must(f.admin.Token(f.ctx)), must(f.account("uma", identity.User).Token(f.ctx))
	claim, _, _ := strings.Cut(admins, ".")
	_, seal, _ := strings.Cut(users, ".")
	client := f.stockClient()
	for name, token := range map[string]string{
		"without its seal":    claim,
		"with another's seal": claim + "." + seal,
		"that is a challenge": must(f.admin.Accounts.Challenge(f.ctx, &wire.ChallengeRequest{})).Challenge,
	} {
		if got, _ := outcome(client, f.call(wire.JobServiceListJobsProcedure, &wire.ListJobsRequest{}), token); got != "unauthenticated" {
			t.Errorf("a token %s: %s", name, got)
		}
	}
	impostor := f.client(identity.NewProfile(f.admin.Profile().Address, "admin", identity.Admin))
	f.wantRefusal(failure(impostor.Token(f.ctx)), connect.CodePermissionDenied, "with this key")
}

func TestMemberOfOneJobReadsNothingOfAnother(t *testing.T) {
	f := newFederation(t)
	west, east := f.scripted("west"), f.scripted("east")
	olga, uma := f.account("olga", identity.User), f.account("uma", identity.User)
	done := west.finished(olga)
	theirs, ours := f.submit(olga, westAlone, largeModel), f.submit(uma, "members.sites=[east]", largeModel, "seed=2") // or both would have the same first input
	west.join(theirs)
	east.join(ours)
	task := west.workUntilTraining(theirs, 1)
	east.workUntilTraining(ours, 1)
	output := west.compute(task)
	f.ok(west.Upload(f.ctx, task.Ticket, naming(output), reading(output)))

	fetch := func(client *remote.Client, id, hash string) error {
		return client.Download(f.ctx, id, &wire.Blob{Sha256: hash, Size: 1}, io.Discard)
	}
	for _, hash := range []string{task.Input.Sha256, wire.Hash(f.model(done))} {
		for _, id := range []string{theirs, ours, done} {
			f.wantRefusal(fetch(east.Client, id, hash), connect.CodeNotFound)
			f.wantRefusal(fetch(uma, id, hash), connect.CodeNotFound)
		}
	}
	// Nobody at all is served a reply or a checkpoint, with or without its tag.
	private := slices.Concat(f.blobFiles(theirs, "*.kept"), f.blobFiles(theirs, "*."+task.Ticket))
	served := []string{task.Input.Sha256}
	for _, blob := range task.Shared {
		served = append(served, blob.Sha256)
	}
	checked := 0
	for _, path := range private {
		name := filepath.Base(path)
		if hash, _, _ := strings.Cut(name, "."); !slices.Contains(served, hash) {
			for _, client := range []*remote.Client{west.Client, olga, f.admin} {
				f.wantRefusal(fetch(client, theirs, hash), connect.CodeNotFound)
				f.wantRefusal(fetch(client, theirs, name), connect.CodeNotFound)
			}
			checked++
		}
	}
	if checked < 2 {
		t.Errorf("found no reply and checkpoint among %q", private)
	}

	polled := east.poll(ours, theirs, done)
	for _, ending := range polled.Endings {
		if ending.State != wire.Unknown || ending.Model != nil {
			t.Errorf("east learns %v", ending)
		}
	}
	if len(polled.Endings) != 2 || len(polled.Offers) != 0 || len(polled.Tasks) != 1 || polled.Tasks[0].JobId != ours {
		t.Errorf("east is told %v", polled)
	}
	for client, want := range map[*remote.Client]int{east.Client: 0, uma: 0, west.Client: 1, olga: 1, f.admin: 1} {
		if models := must(client.Jobs.ListModels(f.ctx, &wire.ListModelsRequest{})).Models; len(models) != want {
			t.Errorf("%s lists the models %v", client.Profile().Name, models)
		}
	}
	if jobs := must(uma.Jobs.ListJobs(f.ctx, &wire.ListJobsRequest{})).Jobs; len(jobs) != 1 || jobs[0].Id != ours {
		t.Errorf("uma lists the jobs %v", jobs)
	}
}

func TestSiteReadsAJobOnlyWhileItIsAMember(t *testing.T) {
	f := newFederation(t)
	west, east := f.scripted("west"), f.scripted("east")
	id := f.submit(f.admin, eastAndWest, largeModel, "members.minimum=1")
	east.say(id, wire.Pending, "")
	west.join(id)
	input := west.workUntilTraining(id, 1).Input
	f.wantRefusal(failure(east.Fetch(f.ctx, id, input, nil)), connect.CodeNotFound)
	east.say(id, wire.Joined, "")
	f.ok(failure(east.Fetch(f.ctx, id, input, nil)))
	east.say(id, wire.Left, "")
	east.say(id, wire.Joined, "")
	f.wantRefusal(failure(east.Fetch(f.ctx, id, input, nil)), connect.CodeNotFound)
}
