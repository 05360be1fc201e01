package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/wire"
)

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	return content
}

func naming(content []byte) *wire.Blob {
	return &wire.Blob{Sha256: wire.Hash(content), Size: int64(len(content))}
}

func upload(ctx context.Context, client *remote.Client, content []byte) error {
	return client.Upload(ctx, wire.ModelSlot, naming(content), func() io.Reader { return bytes.NewReader(content) })
}

// wantHeld asks the coordinator itself, which has checked the hash of any blob that it holds whole.
func (p *proxied) wantHeld(content []byte) {
	p.Helper()
	request, response := httptest.NewRequestWithContext(p.ctx, http.MethodPut, wire.UploadPath(wire.ModelSlot, wire.Hash(content)), nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+must(p.client(0).Token(p.ctx)))
	request.Header.Set(wire.UploadOffset, "0")
	request.Header.Set(wire.UploadLength, strconv.Itoa(len(content)))
	if p.pass(response, request); response.Header().Get(wire.UploadOffset) != strconv.Itoa(len(content)) {
		p.Errorf("the coordinator holds %q of %d bytes", response.Header().Get(wire.UploadOffset), len(content))
	}
}

// trained returns a finished job, and its model of about 100 kB.
func (p *proxied) trained() (id string, model *wire.Blob) {
	const text = `{data: {name: clinics, label: readmitted}, model: {type: network, layers: [{dense: 1500}, relu]}, stop: {rounds: 1}}`
	admin := p.client(patience)
	options := site.Options{
		Folder: site.Folder(p.TempDir()), Join: must(admin.Accounts.Invite(p.ctx, &wire.InviteRequest{Name: "west"})).Invitation, Log: quiet,
		Flags: site.Flags{Data: map[string]string{"clinics": must(filepath.Abs("../../examples/clinics/west.csv"))}, Approval: site.Automatic},
	}
	ctx, stop := context.WithCancel(p.ctx)
	var agent errgroup.Group
	agent.Go(func() error { return site.Run(ctx, options) })
	defer func() { stop(); p.ok(agent.Wait()) }()
	j := must(admin.Jobs.SubmitJob(p.ctx, &wire.SubmitJobRequest{Text: text})).Job
	for wire.UnderWay(j.State) {
		j = must(admin.Jobs.WatchJob(p.ctx, &wire.WatchJobRequest{JobId: j.Id, After: 1000, Wait: durationpb.New(wire.MaxWait)})).Job
	}
	return j.Id, must(admin.Jobs.GetModel(p.ctx, &wire.GetModelRequest{JobId: j.Id})).Model.File
}

func TestUploadResumesAfterEveryBreak(t *testing.T) {
	const breakAfter = 100_000
	p, content := newProxied(t), noise(450_000)
	var passed atomic.Int64
	p.meddle("/uploads", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		passed.Add(min(r.ContentLength, breakAfter))
		if r.ContentLength > breakAfter {
			r.Body, r.ContentLength = io.NopCloser(io.LimitReader(r.Body, breakAfter)), breakAfter
			pass(httptest.NewRecorder(), r)
			hangUp()
		}
		pass(w, r)
	})
	p.ok(upload(p.ctx, p.client(patience), content))
	if p.wantHeld(content); passed.Load() != int64(len(content)) {
		t.Errorf("%d bytes were passed on for %d", passed.Load(), len(content))
	}
}

func TestUploadShrinksToAProxysLimit(t *testing.T) {
	p, content := newProxied(t), noise(1_000_000)
	p.meddle("/uploads", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		if r.ContentLength > 100_000 {
			pass = page(http.StatusRequestEntityTooLarge)
		}
		pass(w, r)
	})
	p.ok(upload(p.ctx, p.client(patience), content))
	p.wantHeld(content)
}

func TestUploadThatNeverArrivesEnds(t *testing.T) {
	p := newProxied(t)
	p.meddle("/uploads", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		r.Body, r.ContentLength = http.NoBody, 0 // as a filter against data leaks may do
		pass(w, r)
	})
	wantError(t, upload(p.ctx, p.client(0), noise(10)), "does not arrive")
}

func TestUploadOfUnreadableContentFailsWithThatCause(t *testing.T) {
	p, blob, broken := newProxied(t), naming(noise(10)), errors.New("input/output error")
	for want, content := range map[error]func() io.Reader{
		broken:              func() io.Reader { return iotest.ErrReader(broken) },
		io.ErrUnexpectedEOF: func() io.Reader { return bytes.NewReader(nil) },
	} {
		if err := p.client(time.Second).Upload(p.ctx, wire.ModelSlot, blob, content); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// relay sends on the coordinator's response with another body. One that is short breaks the connection.
func relay(w http.ResponseWriter, r *http.Request, pass http.HandlerFunc, change func(body []byte) []byte) {
	response := httptest.NewRecorder()
	pass(response, r)
	maps.Copy(w.Header(), response.Header())
	w.WriteHeader(response.Code)
	_, _ = w.Write(change(response.Body.Bytes())) // the client shows any failure
}

func TestDownload(t *testing.T) {
	p := newProxied(t)
	id, model := p.trained()
	fetch := func() error {
		content, err := p.client(patience).Fetch(p.ctx, id, model, nil)
		if err == nil && wire.Hash(content) != model.Sha256 {
			t.Error("other content is taken for the model")
		}
		return err
	}

	const breakAfter = 20_000
	cut := func(body []byte) []byte { return body[:min(len(body), breakAfter)] }
	tries := p.meddle("/blobs", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) { relay(w, r, pass, cut) })
	if err := fetch(); err != nil || tries.Load() < model.Size/breakAfter {
		t.Errorf("with a break in every one of %d responses: %v", tries.Load(), err)
	}

	p.meddle("/blobs", func(count int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		if r.Header.Del("Range"); count <= 2 {
			relay(w, r, pass, cut)
		} else {
			pass(w, r)
		}
	})
	if err := fetch(); err != nil {
		t.Errorf("through a proxy that ignores ranges: %v", err)
	}

	p.meddle("/blobs", func(_ int, w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		relay(w, r, pass, func(body []byte) []byte { return append([]byte{body[0] ^ 1}, body[1:]...) })
	})
	if err := fetch(); !errors.Is(err, remote.ErrDamaged) {
		t.Errorf("with a bit flipped: %v", err)
	}

	tries = p.meddle("/blobs", onlyCount)
	closed, full := io.Pipe()
	p.ok(closed.Close())
	if err := p.client(patience).Download(p.ctx, id, model, full); !errors.Is(err, io.ErrClosedPipe) || tries.Load() != 1 {
		t.Errorf("into a file that takes nothing, after %d tries: %v", tries.Load(), err)
	}
}

func TestFetchRefusesAMalformedBlobWithoutACall(t *testing.T) {
	p, hash := newProxied(t), wire.Hash([]byte("abc"))
	calls := p.meddle("/", onlyCount)
	for _, blob := range []*wire.Blob{
		nil, {Sha256: "../../healthz"}, {Sha256: hash, Size: -1}, {Sha256: hash, Size: wire.MaxBlobBytes + 1}, {Sha256: hash, Size: 3, Content: []byte("abd")},
	} {
		if _, err := p.client(0).Fetch(p.ctx, "job", blob, nil); !errors.Is(err, remote.ErrDamaged) || calls.Load() > 0 {
			t.Errorf("%v, after %d calls: %v", blob, calls.Load(), err)
		}
	}
}
