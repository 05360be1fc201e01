//go:build integration && linux

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/ledger"
)

type ledgerExtent struct {
	Job           string
	Entries, Size int
}

// verifiers starts Consort's verifier, and the one that was written from the docs.
func (f *federation) verifiers(args ...string) []*process {
	f.t.Helper()
	return []*process{
		f.consort(append([]string{"lineage", "verify", "--json"}, args...)...),
		launch(f.t, "verify_ledger.py", nil, append([]string{needs(f.t, "CONSORT_PYTHON"), "testdata/verify_ledger.py"}, args...)...),
	}
}

func (f *federation) bothAccept(args ...string) ledgerExtent {
	f.t.Helper()
	var extents [2]ledgerExtent
	for i, verifier := range f.verifiers(args...) {
		check(f.t, json.Unmarshal([]byte(verifier.result()), &extents[i]))
	}
	if extents[0] != extents[1] {
		f.t.Errorf("Consort has verified %+v, and Python %+v", extents[0], extents[1])
	}
	return extents[0]
}

func (f *federation) bothRefuse(phrase string, args ...string) {
	f.t.Helper()
	for _, verifier := range f.verifiers(args...) {
		mustMention(f.t, verifier.exitsWith(1).stderr.String(), phrase)
	}
}

// checkExports has both verifiers accept the owner's and north's export of a job, and refuse each once it is tampered with.
func (f *federation) checkExports(id, model string) (ownersLines []string) {
	f.t.Helper()
	key := f.path("coordinator", "ledger.pub")
	for _, profile := range []string{f.path("north", "site.profile"), f.path("coordinator", "admin.profile")} {
		export := f.path("export.jsonl")
		f.consort("lineage", "export", id, "-o", export, "--overwrite", "--profile", profile).exitsWith(0)
		lines := slices.Collect(strings.Lines(string(readFile(f.t, export))))
		extent, isOwners := f.bothAccept(export, "--key", key, "--model", model), strings.HasSuffix(profile, "admin.profile")
		if extent.Job != id || extent.Entries != len(lines)-1 || (extent.Entries == extent.Size) != isOwners {
			f.t.Errorf("the %d lines of %s verify as %+v", len(lines), profile, extent)
		}
		f.bothRefuse("is not the", export, "--model", f.path("job.yaml"))
		f.bothRefuse("signed", export, "--key", f.anotherLedgerKey())

		last := len(lines) - 1
		for line, tampered := range map[int][]string{
			1:        slices.Concat([]string{strings.Replace(lines[0], id, "x"+id, 1)}, lines[1:]),
			2:        slices.Concat(lines[:1], lines[2:3], lines[1:2], lines[3:]),
			3:        slices.Concat(lines[:2], lines[1:]),
			4:        slices.Concat(lines[:3], []string{strings.Replace(lines[3], `"time":"2`, `"time":"1`, 1)}, lines[4:]),
			last + 1: lines[:last],
			last + 2: slices.Concat(lines, lines[last:]),
		} {
			f.bothRefuse(fmt.Sprintf("line %d: ", line), f.write("tampered.jsonl", strings.Join(tampered, "")), "--key", key)
		}
		f.bothRefuse("line ", f.write("tampered.jsonl", strings.Join(slices.Concat(lines[:3], lines[4:]), "")))
		ownersLines = lines
	}
	return ownersLines
}

func (f *federation) anotherLedgerKey() string {
	signer, err := ledger.NewSigner(make([]byte, 32))
	check(f.t, err)
	return f.write("another.pub", signer.Key+"\n")
}

func TestTwoVerifiersAgreeOnABuiltInJob(t *testing.T) {
	t.Parallel()
	f := newFederation(t).start()
	id := f.submit(job{"local={optimizer: adam, keep_optimizer_state: true}"})
	f.wait(id).exitsWith(0)
	f.admin("value", id, "--reward", "100").exitsWith(0)
	f.admin("model", "delete", id).exitsWith(0)

	lines := f.checkExports(id, f.path("runs", id, "model.safetensors"))
	updates := slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, `"kind":"update"`) })
	if want := f.summaryIn(f.path("runs", id)).Updates; len(updates) != want {
		t.Fatalf("the ledger has %d updates, and the summary %d", len(updates), want)
	}
	if each := len(strings.Join(updates, "")) / len(updates); each < 450 || each > 550 {
		t.Errorf("an update takes %d bytes; docs/ledger.md gives another figure", each)
	}

	var jobs []struct{ ID string }
	check(t, json.Unmarshal([]byte(f.admin("job", "list", "--json").result()), &jobs))
	valuation := jobs[slices.IndexFunc(jobs, func(j struct{ ID string }) bool { return j.ID != id })].ID
	f.admin("lineage", "export", valuation, "-o", f.path("valuation.jsonl")).exitsWith(0)
	f.bothAccept(f.path("valuation.jsonl"))
	if trainings := bytes.Count(readFile(t, f.path("valuation.jsonl")), []byte(`"kind":"coalition"`)); trainings != 7 {
		t.Errorf("the valuation has recorded %d trainings of three sites", trainings)
	}
}

func TestTwoVerifiersAgreeOnACustomJob(t *testing.T) {
	t.Parallel()
	f, ctx := newFederation(t).start(), t.Context()
	open := func(profile ...string) *client.Client {
		c, err := client.Open(f.path(profile...), nil)
		check(t, err)
		t.Cleanup(func() { _ = c.Close() })
		return c
	}
	owner, err := open("coordinator", "admin.profile").CreateCustomJob(ctx, client.Spec{Name: "study", Topology: client.Star})
	check(t, err)
	// Its last two keys sort otherwise in UTF-16, and JSON escapes some of its text.
	metadata := map[string]string{"": "", "Quote": "\"},\"proof\":[]}\n", "a": "<&>\u2028\x00\x7f", "\uffee": "é", "😀": "1:a,"}
	for _, name := range siteNames {
		member := open(name, "site.profile").Job("study")
		check(t, member.Join(ctx))
		_, err := owner.Send(ctx, client.Message{Payload: strings.NewReader("model"), To: name, Metadata: metadata})
		check(t, err)
		update, err := member.Send(ctx, client.Message{Metadata: metadata})
		check(t, err)
		check(t, owner.AssignContribution(ctx, update, 0))
	}
	check(t, owner.Expel(ctx, "east"))
	check(t, owner.Stop(ctx, client.Message{Payload: strings.NewReader("final")}))
	f.checkExports("study", f.write("final", "final"))
}
