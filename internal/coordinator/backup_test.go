package coordinator_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/coordinator"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// beside opens the coordinator's data as an operator's command does.
func (f *federation) beside() *storage.Storage {
	s := must(storage.Open(f.ctx, storage.Place{Dir: f.options.Dir}))
	f.Cleanup(func() { f.ok(s.Close()) })
	return s
}

func (f *federation) fileOf(content []byte) (path string) {
	path = filepath.Join(f.TempDir(), "backup.tar")
	f.ok(os.WriteFile(path, content, 0o600))
	return path
}

func (f *federation) backup() []byte {
	var content bytes.Buffer
	f.wantEqual(must(f.beside().Backup(f.ctx, &content, time.Now())).Damage, []*storage.Damage(nil))
	return content.Bytes()
}

// restore puts a backup in the coordinator's place.
func (f *federation) restore(backup []byte) {
	f.Helper()
	f.stop()
	f.options.Dir = f.TempDir()
	f.ok(failure(storage.Restore(f.ctx, f.fileOf(backup), storage.Place{Dir: f.options.Dir}, time.Now())))
	f.start()
}

// stepping is a writer that lets a job go on in the middle of a backup.
type stepping struct {
	bytes.Buffer
	step func()
}

func (s *stepping) Write(p []byte) (int, error) {
	if s.step != nil && bytes.HasPrefix(p, []byte("tables/")) {
		s.step()
		s.step = nil
	}
	return s.Buffer.Write(p)
}

func TestABackupIsOneMomentThoughItsJobEndsMeanwhile(t *testing.T) {
	f := newFederation(t)
	west, uma := f.scripted("west"), f.account("uma", identity.User)
	study, payload := f.customJob(f.admin, uma), []byte("weights")
	letter := must(f.admin.Send(f.ctx, messageOf(f.admin, study, "1", payload), bytes.NewReader(payload)))
	id := f.submit(f.admin, westAlone, largeModel)
	west.join(id)
	west.workUntilTraining(id, 2)

	file := &stepping{step: func() {
		west.workToEnd(id)
		f.ok(failure(uma.Custom.Acknowledge(f.ctx, &wire.AcknowledgeRequest{JobId: study.Name, Ids: []int64{letter}})))
	}}
	kept := f.beside()
	f.wantEqual(must(kept.Backup(f.ctx, file, time.Now())).Damage, []*storage.Damage(nil))
	f.ok(kept.Collect(f.ctx, time.Now()))
	f.wantBlobs(id, 1)
	f.wantBlobs(study.Name, 0)

	f.restore(file.Bytes())
	f.wantEqual(f.job(id).Round, int32(1))
	f.wantEqual(must(uma.Fetch(f.ctx, study.Name, naming(payload), nil)), payload)
	west.workToEnd(id)
	f.wantSimulatorsModel(id, westAlone, largeModel)
	f.wantEntries(only(f.entries(f.client(f.adminProfile()), id), ledger.Restore), "1 restore (coordinator)")
}

func TestMembersRefuseARestoredJobUntilTheyAcceptIt(t *testing.T) {
	f := newFederation(t)
	const id = "study"
	f.ok(failure(f.admin.Jobs.SubmitJob(f.ctx, &wire.SubmitJobRequest{Id: id, Text: jobText, Set: []string{westAlone}})))
	options := f.agentOptions("west", filepath.Join(clinics, "west.csv"))
	options.Approval = "manual"
	stop := f.runAgent(options)
	f.waitFor("the site's answer", func() bool { return f.job(id).Members[0].State == wire.Pending })
	backup := f.backup()
	stop()
	options.Approval = "automatic"
	f.runAgent(options) // an agent that the backup knows nothing of
	model := f.model(id)
	f.waitFor("the site to have the model", func() bool { _, err := os.Stat(options.ModelPath(id)); return err == nil })

	f.restore(backup)
	f.wantEnd(id, wire.Failed, "site west", "does not extend", "consort lineage accept "+id)
	west := must(remote.Open(options.ProfilePath(), "", remote.Options{Patience: patience, Log: f.logger("operator")}))
	defer west.Close()
	accepted := must(west.AcceptHistory(f.ctx, id, false))
	f.wantWords(string(must(os.ReadFile(accepted.Evidence))), "consort/"+id)
	if again := must(west.AcceptHistory(f.ctx, id, false)); again != nil || accepted.Restore == nil {
		t.Errorf("accepted %+v, and then %+v", accepted, again)
	}
	f.ok(failure(f.admin.Jobs.ResumeJob(f.ctx, &wire.ResumeJobRequest{JobId: id})))
	f.wantEqual(f.model(id), model)
	f.wantEntries(only(f.entries(west, id), ledger.Restore, ledger.Acceptance), "0 restore (coordinator)", "0 acceptance west")
}

func TestAHistoryThatNoRestoreExplainsIsAcceptedOnlyOnPurpose(t *testing.T) {
	f := newFederation(t)
	id := f.submit(f.admin, westAlone)
	f.restore(f.backup()) // which the owner then sees, so it explains nothing later
	f.stop()
	copied := f.TempDir()
	f.ok(os.CopyFS(copied, os.DirFS(f.options.Dir)))
	f.start()
	owner := must(remote.New(f.adminProfile(), remote.Options{Patience: patience, Log: f.logger("owner"), Heads: f.TempDir()}))
	defer owner.Close()
	f.ok(errors.Join(f.cancel(id), owner.CheckHead(f.ctx, id)))
	head := must(owner.Ledgers.GetHead(f.ctx, &wire.GetHeadRequest{JobId: id})).Head
	f.wantRefusal(failure(owner.Ledgers.AcceptHistory(f.ctx, &wire.AcceptHistoryRequest{JobId: id, GivenUpHead: head})), connect.CodeInvalidArgument, "nothing to accept")
	f.stop()
	f.options.Dir = copied
	f.start()

	f.wantWords(failure(owner.AcceptHistory(f.ctx, id, false)).Error(), "records no restore")
	f.wantWords(owner.CheckHead(f.ctx, id).Error(), "does not extend")
	f.ok(failure(owner.AcceptHistory(f.ctx, id, true)))
	f.wantEntries(f.entries(owner, id), "0 job admin", "0 restore (coordinator)", "0 acceptance admin")
}

// rewritten returns a backup with other entries.
func rewritten(backup []byte, change func(header *tar.Header, content []byte) []byte) []byte {
	var out bytes.Buffer
	entries, writer := tar.NewReader(bytes.NewReader(backup)), tar.NewWriter(&out)
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		if content := change(header, must(io.ReadAll(entries))); content != nil {
			header.Size = int64(len(content))
			must(0, writer.WriteHeader(header))
			must(writer.Write(content))
		}
	}
	must(0, writer.Close())
	return out.Bytes()
}

func TestADamagedBackupChangesNothing(t *testing.T) {
	f := newFederation(t)
	f.scripted("west").finished(f.admin)
	backup := f.backup()
	changing := func(prefix string, change func(*tar.Header, []byte) []byte) []byte {
		return rewritten(backup, func(header *tar.Header, content []byte) []byte {
			if strings.HasPrefix(header.Name, prefix) {
				return change(header, content)
			}
			return content
		})
	}
	flip := func(_ *tar.Header, content []byte) []byte { content[len(content)/2] ^= 1; return content }
	drop := func(*tar.Header, []byte) []byte { return nil }
	for i, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "not a file that"}, {[]byte("\x1f\x8b"), "compressed"}, {backup[:len(backup)/2], "cut short"},
		{changing("blobs/", flip), "damaged"}, {changing("tables/000002", flip), "damaged"}, {changing("blobs/", drop), "damaged"}, {changing("sha256", drop), "damaged"},
		{changing("blobs/", func(header *tar.Header, content []byte) []byte {
			header.Name = "blobs/../" + header.Name
			return content
		}), "damaged"},
		{changing("consort-backup", func(*tar.Header, []byte) []byte { return []byte(`{"format": 99}`) }), "99"},
	} {
		dir := filepath.Join(f.TempDir(), "new")
		_, err := storage.Restore(f.ctx, f.fileOf(c.content), storage.Place{Dir: dir}, time.Now())
		if _, absent := os.Stat(dir); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) || absent == nil {
			t.Errorf("case %d: %v, and of the folder: %v", i, err, absent)
		}
	}
	f.stop()
	f.wantWords(failure(storage.Restore(f.ctx, f.fileOf(backup), storage.Place{Dir: f.options.Dir}, time.Now())).Error(), "overwrites nothing")
}

func TestCheckNamesEachDamage(t *testing.T) {
	f := newFederation(t)
	west := f.scripted("west")
	flipped, lost, forged := west.finished(f.admin), west.finished(f.admin), west.finished(f.admin)
	running := f.submit(f.admin, westAlone)
	west.join(running)
	west.workUntilTraining(running, 2)
	damage := func() (lines []string) {
		tally, _, err := f.beside().Check(f.ctx)
		f.ok(err)
		for _, d := range tally.Damage {
			lines = append(lines, d.Error())
		}
		return slices.Compact(lines)
	}
	f.wantEqual(damage(), []string(nil))

	f.stop()
	f.ok(errors.Join(flipLastByte(f.blobFiles(flipped, "*.model")[0]), os.Remove(f.blobFiles(lost, "*.model")[0]), os.RemoveAll(filepath.Dir(f.blobFiles(running, "*")[0]))))
	f.ok(failure(f.database().Exec(`UPDATE ledger SET leaf = CAST(replace(leaf, 'west', 'east') AS BLOB) WHERE job = $1 AND id = 1`, forged)))
	found := damage()
	f.wantEqual(len(found), 4)
	f.wantWords(strings.Join(found, "\n"), flipped+": its model does not match its hash", lost+": its model is missing", running+": its checkpoint is missing", forged+": its ledger does not verify")
	f.wantEqual(len(must(f.beside().Backup(f.ctx, io.Discard, time.Now())).Damage), 3)
}

func TestACoordinatorRefusesAnothersData(t *testing.T) {
	f := newFederation(t)
	f.stop()
	other := f.options
	other.Dir = f.TempDir()
	f.ok(must(storage.OpenToServe(f.ctx, storage.Place{Dir: other.Dir})).Close())
	for name, want := range map[string]string{"consort.db": "belongs to another coordinator", "blobs": "does not hold the blobs"} {
		own, foreign := filepath.Join(f.options.Dir, name), filepath.Join(other.Dir, name)
		f.ok(errors.Join(os.Rename(own, own+".own"), os.Rename(foreign, own)))
		f.wantWords(failure(coordinator.Open(f.ctx, f.options)).Error(), want)
		f.ok(errors.Join(os.Rename(own, foreign), os.Rename(own+".own", own)))
	}
	f.ok(errors.Join(os.Remove(filepath.Join(other.Dir, "consort.db")), os.Remove(filepath.Join(other.Dir, "storage.json"))))
	f.wantWords(failure(coordinator.Open(f.ctx, other)).Error(), "holds the blobs of another coordinator")
	f.start()
}

func TestADatabaseThatHasGoneBackDeletesNoModel(t *testing.T) {
	f := newFederation(t)
	west, id := f.scripted("west"), f.submit(f.admin, westAlone)
	west.join(id)
	west.workUntilTraining(id, 2)
	f.stop()
	database := filepath.Join(f.options.Dir, "consort.db")
	stale := must(os.ReadFile(database))
	f.start()
	west.workToEnd(id)
	f.stop()
	f.ok(os.WriteFile(database, stale, 0o600))
	f.start()
	f.wantEnd(id, wire.Failed, "damaged")
	f.stop()
	f.wantEqual(len(f.blobFiles(id, "*.model")), 1)
}

func TestLostBlobsLeaveTheKeysAndLedgersToBeSaved(t *testing.T) {
	f := newFederation(t)
	id := f.scripted("west").finished(f.admin)
	f.stop()
	f.ok(os.RemoveAll(filepath.Join(f.options.Dir, "blobs")))
	f.wantWords(f.beside().Collect(f.ctx, time.Now()).Error(), "does not hold the blobs", "--despite-damage")
	var content bytes.Buffer
	f.wantEqual(len(must(f.beside().Backup(f.ctx, &content, time.Now())).Damage), 2)
	f.restore(content.Bytes())
	f.wantEqual(len(only(f.entries(f.admin, id), ledger.Final)), 1)
}
