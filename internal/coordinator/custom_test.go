package coordinator_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// These tests make the calls that package client cannot: repeated, half finished or malformed. Its own tests cover the rest.

// customJob makes a star that allows only one member, which joins.
func (f *federation) customJob(owner, member *remote.Client) *wire.CustomJob {
	f.Helper()
	j := &wire.CustomJob{Name: "study", Topology: wire.Star, Owner: owner.Profile().Name, Allowed: []string{member.Profile().Name}}
	f.ok(failure(owner.Custom.CreateCustomJob(f.ctx, &wire.CreateCustomJobRequest{Job: j, Call: "create"})))
	f.ok(failure(member.Custom.Join(f.ctx, joining(member, j))))
	return j
}

func joining(member *remote.Client, j *wire.CustomJob) *wire.JoinRequest {
	return &wire.JoinRequest{JobId: j.Name, Call: "join", Signature: member.Sign(wire.JoinText(member.Profile().Name, j.Name, j.Terms()))}
}

func messageOf(sender *remote.Client, j *wire.CustomJob, call string, payload []byte, adjust ...func(*wire.SendRequest)) *wire.SendRequest {
	m := &wire.SendRequest{JobId: j.Name, Call: call, Payload: naming(payload)}
	for _, change := range adjust {
		change(m)
	}
	m.Signature = sender.Sign(wire.MessageText(sender.Profile().Name, m))
	return m
}

// beginUpload announces a message, and uploads the first byte of its payload.
func (f *federation) beginUpload(sender *remote.Client, m *wire.SendRequest, payload []byte) (slot string) {
	f.Helper()
	slot = must(sender.Custom.Send(f.ctx, m)).UploadSlot
	request := f.upload(slot, payload)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(payload[:1])), 1
	if got, header := outcome(f.stockClient(), request, must(sender.Token(f.ctx))); got != "ok" || header.Get(wire.UploadOffset) != "1" {
		f.Fatalf("the upload's start: %s, %v", got, header)
	}
	return slot
}

func (f *federation) wantBlobs(id string, want int) {
	f.Helper()
	if files := f.blobFiles(id, "*"); len(files) != want {
		f.Errorf("the job has the blobs %q, want %d", files, want)
	}
}

func TestRepeatedCallsOfACustomJobTakeEffectOnce(t *testing.T) {
	f := newFederation(t)
	uma, payload := f.account("uma", identity.User), []byte("weights")
	var j *wire.CustomJob
	for range 2 { // the second time, even after the stop
		j = f.customJob(f.admin, uma)
		f.ok(failure(f.admin.Send(f.ctx, messageOf(f.admin, j, "1", payload), bytes.NewReader(payload))))
		update := must(uma.Send(f.ctx, messageOf(uma, j, "1", payload), bytes.NewReader(payload)))
		f.ok(failure(f.admin.Ledgers.AddCredits(f.ctx, &wire.AddCreditsRequest{JobId: j.Name, Credits: []*wire.Credit{{Kind: ledger.Reward, Update: update, Amount: 5}}})))
		f.ok(failure(uma.Custom.Leave(f.ctx, &wire.LeaveRequest{JobId: j.Name, Call: "leave"})))
		f.ok(failure(f.admin.Send(f.ctx, messageOf(f.admin, j, "2", payload, func(m *wire.SendRequest) { m.Final = true }), bytes.NewReader(payload))))
	}
	f.wantEntries(f.entries(f.admin, j.Name), "0 job admin", "0 member uma joined", "1 model admin", "1 update uma", "1 reward admin", "1 member uma left", "1 final admin")
}

func TestMalformedCustomCallsStoreNothing(t *testing.T) {
	f := newFederation(t)
	uma := f.account("uma", identity.User)
	j := f.customJob(f.admin, uma)
	for words, change := range map[string]func(*wire.SendRequest){
		"names its payload":   func(m *wire.SendRequest) { m.Payload = nil },
		"also if it is empty": func(m *wire.SendRequest) { m.Payload.Size = 0 },
		"does not carry it":   func(m *wire.SendRequest) { m.Payload.Content = []byte("x") },
		"1 to 200 bytes":      func(m *wire.SendRequest) { m.Call = "" },
		"answers round -1":    func(m *wire.SendRequest) { m.Round = -1 },
		"at most 1000 keys":   func(m *wire.SendRequest) { m.Metadata = map[string]string{"k": string(make([]byte, 64<<10))} },
	} {
		f.wantRefusal(failure(uma.Custom.Send(f.ctx, messageOf(uma, j, "1", []byte("x"), change))), connect.CodeInvalidArgument, words)
	}
	huge := messageOf(uma, j, "1", []byte("x"), func(m *wire.SendRequest) { m.Payload.Size = wire.MaxPayloadBytes + 1 })
	f.wantRefusal(failure(uma.Custom.Send(f.ctx, huge)), connect.CodeResourceExhausted)
	altered := messageOf(uma, j, "1", nil)
	altered.Metadata = map[string]string{"added": "after signing"}
	f.wantRefusal(failure(uma.Custom.Send(f.ctx, altered)), connect.CodeInvalidArgument, "not signed")
	f.wantRefusal(failure(uma.Custom.CreateCustomJob(f.ctx, &wire.CreateCustomJobRequest{})), connect.CodeInvalidArgument)
	f.wantRefusal(failure(uma.Ledgers.ReadLedger(f.ctx, &wire.ReadLedgerRequest{JobId: j.Name, Size: 3})), connect.CodeInvalidArgument, "has 2 entries")

	f.ok(failure(uma.Custom.Leave(f.ctx, &wire.LeaveRequest{JobId: j.Name, Call: "leave"})))
	j.Definition = []byte("other terms")
	again := joining(uma, j)
	again.Call = "join again"
	f.wantRefusal(failure(uma.Custom.Join(f.ctx, again)), connect.CodeInvalidArgument, "signature on the job's terms")
	f.wantEntries(f.entries(f.admin, j.Name), "0 job admin", "0 member uma joined", "0 member uma left")
}

func TestUploadOfAMessageResumesAfterARestart(t *testing.T) {
	f := newFederation(t)
	uma, payload := f.account("uma", identity.User), []byte("weights")
	j := f.customJob(f.admin, uma)
	m := messageOf(uma, j, "1", payload)
	slot := f.beginUpload(uma, m, payload)
	f.restart()
	if again := must(uma.Custom.Send(f.ctx, m)); again.UploadSlot != slot || again.Id != 0 {
		t.Fatalf("half a message is answered with %v, want the slot %s", again, slot)
	}
	id := must(uma.Send(f.ctx, m, bytes.NewReader([]byte("?eights")))) // only the coordinator has the true first byte
	if got := must(f.admin.Fetch(f.ctx, j.Name, m.Payload, nil)); id != 2 || !bytes.Equal(got, payload) {
		t.Errorf("entry %d has the payload %q", id, got)
	}
}

func TestUnfinishedUploadsEndWithTheMembershipOrTheJob(t *testing.T) {
	for name, end := range map[string]func(f *federation) error{
		"expelled": func(f *federation) error {
			return failure(f.admin.Custom.Leave(f.ctx, &wire.LeaveRequest{JobId: "study", Call: "1", Expel: "uma"}))
		},
		"cancelled": func(f *federation) error {
			return failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: "study"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFederation(t)
			uma, payload := f.account("uma", identity.User), []byte("weights")
			j := f.customJob(f.admin, uma)
			slot := f.beginUpload(uma, messageOf(uma, j, "1", payload), payload)
			f.wantBlobs(j.Name, 1)
			f.ok(end(f))
			f.wantRefusal(uma.Upload(f.ctx, slot, naming(payload), reading(payload)), connect.CodeNotFound)
			f.wantBlobs(j.Name, 0)
		})
	}
}

func TestOldestUnfinishedUploadIsPushedOut(t *testing.T) {
	f := newFederation(t)
	uma, payload := f.account("uma", identity.User), []byte("weights")
	j := f.customJob(f.admin, uma)
	first := messageOf(uma, j, "first", payload)
	f.beginUpload(uma, first, payload)
	for i := range store.MostDrafts {
		f.wantBlobs(j.Name, 1)
		f.ok(failure(uma.Custom.Send(f.ctx, messageOf(uma, j, fmt.Sprint(i), payload))))
	}
	f.wantBlobs(j.Name, 0)
	f.ok(failure(uma.Send(f.ctx, first, bytes.NewReader(payload))))
}

func TestStartDeletesOnlyThePayloadsThatACrashHasLeft(t *testing.T) {
	f := newFederation(t)
	uma, payload := f.account("uma", identity.User), []byte("weights")
	j := f.customJob(f.admin, uma)
	f.ok(failure(uma.Send(f.ctx, messageOf(uma, j, "1", payload), bytes.NewReader(payload))))
	stray := filepath.Join(filepath.Dir(f.blobFiles(j.Name, "*")[0]), wire.Hash(payload)+".ACKNOWLEDGED")
	f.ok(os.WriteFile(stray, payload, 0o600))
	f.restart()
	f.waitFor("the stray payload to go", func() bool { return failure(os.Stat(stray)) != nil })
	f.ok(failure(f.admin.Fetch(f.ctx, j.Name, naming(payload), nil)))
}

func TestLedgerVerifiesAcrossAResetOfTheAdminsKey(t *testing.T) {
	f := newFederation(t)
	olga := f.account("olga", identity.User)
	j := f.customJob(olga, f.admin)
	f.ok(failure(f.admin.Custom.Send(f.ctx, messageOf(f.admin, j, "1", nil))))
	f.options.ResetAdmin = true
	f.restart()
	admin := f.client(f.adminProfile())
	f.wantRefusal(failure(admin.Custom.Send(f.ctx, messageOf(admin, j, "2", nil))), connect.CodeFailedPrecondition, "not a member")
	again := joining(admin, j)
	again.Call = "join again"
	f.ok(failure(admin.Custom.Join(f.ctx, again)))
	f.ok(failure(admin.Custom.Send(f.ctx, messageOf(admin, j, "2", nil))))
	f.wantEntries(f.entries(olga, j.Name),
		"0 job olga", "0 member admin joined", "0 update admin", "0 member (coordinator) left", "0 member admin joined", "0 update admin")
}
