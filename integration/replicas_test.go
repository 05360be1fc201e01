//go:build integration && linux

package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/consort-fl/consort/internal/source/sourcetest"
	"github.com/consort-fl/consort/internal/store/postgres/postgrestest"
	"github.com/consort-fl/consort/internal/wire"
)

// blobJob has a model that travels through S3.
var blobJob = job{"model.layers=[{dense: 160}, relu, {dense: 160}, relu]", "stop.rounds=10", "local.steps=2"}

func TestReplicas(t *testing.T) {
	t.Parallel()
	s3 := sourcetest.StartS3(t)
	for name, test := range map[string]func(*cluster){
		"a killed driver's job is taken over":         killedDriver,
		"a paused driver commits nothing more":        pausedDriver,
		"a job outlasts PostgreSQL and S3 going away": storageAway,
		"a rolling upgrade":                           rollingUpgrade,
		"any replica serves any call":                 noAffinity,
		"a backup is restored elsewhere in mid-job":   restoredElsewhere,
		"a coordinator moves over in mid-job":         movedOver,
		"a call is passed on only once":               forwardedOnce,
		"wrong storage is refused":                    wrongStorage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newCluster(t, s3))
		})
	}
}

func killedDriver(c *cluster) {
	id, gate := c.behindNginx().submitAndHold(blobJob)
	driver, other := c.driverOf(id)
	driver.kill()
	killed := time.Now()
	gate.open()
	other.waitForLog("resuming a job")
	taken := time.Since(killed)
	other.waitForLog("msg=committed job=" + id)
	c.t.Logf("taken over after %.1f s, and the next round committed after %.1f s", taken.Seconds(), time.Since(killed).Seconds())
	c.mustMatchSimulator(id, blobJob)
	c.mustReachEverySite(id)
	c.mustBeWhole()
}

func pausedDriver(c *cluster) {
	id, gate := c.behindNginx().submitAndHold(blobJob)
	driver, other := c.driverOf(id)
	driver.signal(syscall.SIGSTOP)
	other.waitForLog("resuming a job")
	before := commitsOf(driver, id)
	gate.open()
	driver.signal(syscall.SIGCONT)
	driver.waitForLog("another replica has taken the job over")
	c.mustMatchSimulator(id, blobJob)
	if after := commitsOf(driver, id); after > before+1 { // it may have been paused between a commit and its line
		c.t.Errorf("the paused replica has committed %d more times", after-before)
	}
	c.mustBeWhole()
}

func storageAway(c *cluster) {
	id, gate := c.behindNginx().submitAndHold(blobJob)
	c.postgres.Crash()
	for _, replica := range c.replicas {
		replica.waitForLog("cannot say that it lives")
	}
	back := c.toS3.takeAway()
	c.postgres.Restart()
	gate.open()
	for range 4 { // whichever replica is asked
		waitFor(c.t, "the job to say what holds it up", func() bool {
			status := c.status(id)
			if status.State != "running" || strings.Contains(status.Reason, "127.0.0.1") {
				c.t.Fatalf("the job should wait, and name no host: %+v", status)
			}
			return strings.Contains(status.Reason, "the coordinator's storage has failed")
		})
	}
	back()
	waitFor(c.t, "the job's end", func() bool {
		c.operate("storage", "collect", "--dir", c.path(replicaDirs[0])).exitsWith(0)
		return c.status(id).State != "running"
	})
	c.mustMatchSimulator(id, blobJob)
	c.mustBeWhole()
}

func rollingUpgrade(c *cluster) {
	id, gate := c.behindNginx("--drain", "300ms").submitAndHold(blobJob)
	driver, other := c.driverOf(id)
	for _, replica := range []*process{driver, other} {
		replica.signal(syscall.SIGTERM)
		mustMention(c.t, replica.exitsWith(0).stderr.String(), "msg=draining")
		replica.start()
		replica.waitForLog(coordinatorIsUp)
	}
	gate.open()
	c.mustMatchSimulator(id, blobJob)
}

func noAffinity(c *cluster) {
	c.behindRelay()
	for range 2 {
		c.addShard(directly, nil)
	}
	for _, j := range []job{clickJob(), clickJob("strategy.shards=2"), crashJobs["masked fedavg"]} {
		c.mustMatchSimulator(c.submit(j), j)
	}
	// Each command opens a connection of its own, so two in a row meet both replicas.
	for range 2 {
		waitFor(c.t, "all to be seen online", func() bool {
			return strings.Count(c.admin("account", "list", "--json").result(), `"online": true`) == 5
		})
	}
	for range 2 {
		id := c.submit(job{"stop.rounds=1000000"})
		waitFor(c.t, "a round", func() bool { return c.status(id).Round > 0 })
		c.admin("job", "cancel", id).exitsWith(0)
		c.sites["east"].waitForLog("job=" + id + " state=cancelled")
	}
	for _, name := range siteNames {
		c.admin("account", "revoke", name).exitsWith(0)
		waitFor(c.t, "the revoked site to end", c.sites[name].hasExited)
	}
	c.mustBeWhole()
}

func forwardedOnce(c *cluster) {
	id := c.behindRelay().submit(job{"stop.rounds=1000000"})
	waitFor(c.t, "a round", func() bool { return c.status(id).Round > 1 })
	_, other := c.driverOf(id)
	token := c.consort("account", "token", "--profile", c.path("east", "site.profile")).result()
	exchange := func(flags ...string) string {
		url := "https://" + c.addresses[slices.Index(c.replicas, other)] + wire.ExchangePath(id)
		args := []string{tool(c.t, "curl"), "--silent", "--cacert", c.path(replicaDirs[0], "ca.pem"), "-H", "Authorization: Bearer " + token, "--data", "", url}
		return launch(c.t, "curl", nil, append(args, flags...)...).result()
	}
	waitFor(c.t, "the replica to learn of the driver, and pass a call on", func() bool { return !strings.Contains(exchange(), "--advertise") })
	mustMention(c.t, exchange("-H", "Consort-Forwarded: 1"), "--advertise")
}

func restoredElsewhere(c *cluster) {
	id, gate := c.behindNginx().submitAndHold(blobJob)
	backup := c.path("backup.tar")
	c.operate("backup", "--dir", c.path(replicaDirs[1]), "-o", backup).exitsWith(0)
	gate.open()
	c.mustMatchSimulator(id, blobJob)
	c.mustReachEverySite(id)
	check(c.t, os.Rename(c.path("runs", id), c.path("first run")))
	for _, replica := range c.replicas {
		replica.kill()
	}

	restore := func(dir string, place ...string) *process {
		return c.operate(append([]string{"restore", backup, "--dir", c.path(dir)}, place...)...)
	}
	mustMention(c.t, restore("refused", c.place...).exitsWith(2).stderr.String(), "nothing is overwritten")
	mustMention(c.t, restore("on-sqlite").result(), id)
	mustMention(c.t, c.operate("storage", "check", "--dir", c.path("on-sqlite")).result(), "Nothing is damaged")
	c.place = c.emptyPlace()
	restore("new-1", c.place...).exitsWith(0)
	c.serveReplicas([2]string{"new-1", "new-2"}, c.proxyFlags()...)

	waitFor(c.t, "the sites to refuse the job", func() bool { return c.status(id).State == "failed" })
	mustMention(c.t, c.status(id).Reason, "consort lineage accept "+id)
	for _, name := range siteNames {
		mustMention(c.t, c.consort("lineage", "accept", id, "--profile", c.path(name, "site.profile")).result(), "It was restored on")
	}
	c.admin("lineage", "accept", id).exitsWith(0)
	c.admin("job", "resume", id).exitsWith(0)
	c.wait(id).exitsWith(0)
	mustEqual(c.t, c.summaryIn(c.path("runs", id)), c.summaryIn(c.path("first run")))
	c.admin("lineage", "export", id, "-o", c.path("export.jsonl")).exitsWith(0)
	c.bothAccept(c.path("export.jsonl"), "--key", c.path(replicaDirs[0], "ledger.pub"), "--model", c.path("runs", id, "model.safetensors"))
	c.mustBeWhole()
}

func movedOver(c *cluster) {
	c.relay = newRelay(c.t, c.addresses...)
	url, dir := []string{"--url", "https://" + c.relay.address}, c.path("coordinator")
	c.serve(url...)
	c.join(nil)
	done := c.submit(nil)
	c.wait(done).exitsWith(0)
	id, gate := c.submitAndHold(blobJob)
	move := append([]string{"storage", "move", "--dir", dir}, c.place...)
	mustMention(c.t, c.operate(move...).exitsWith(2).stderr.String(), "is running")
	c.coordinator.kill()
	mustMention(c.t, c.operate(append([]string{"serve", "--dir", dir}, c.place...)...).exitsWith(2).stderr.String(), "consort storage move")

	check(c.t, os.CopyFS(c.path("stale"), os.DirFS(dir)))
	mustMention(c.t, c.operate(move...).result(), "Moved the database", "blobs")
	check(c.t, os.Rename(c.path("coordinator", "consort.db"), c.path("stale", "consort.db")))
	for _, name := range []string{"consort.db-wal", "consort.db-shm"} {
		check(c.t, os.RemoveAll(c.path("stale", name)))
	}
	mustMention(c.t, c.operate("serve", "--dir", c.path("stale")).exitsWith(2).stderr.String(), "has moved to postgres://consort@")
	check(c.t, os.RemoveAll(c.path("coordinator", "blobs")))

	c.serveReplicas([2]string{"coordinator", "second"}, url...)
	gate.open()
	c.mustMatchSimulator(id, blobJob)
	c.admin("model", "get", done, "-o", c.path("model")).exitsWith(0)
	mustEqual(c.t, readFile(c.t, c.path("model")), readFile(c.t, c.path("runs", done, "model.safetensors")))
	c.mustBeWhole()
}

func wrongStorage(c *cluster) {
	c.serveReplicas(replicaDirs)
	database, blobs, other := c.place[1], c.place[3], c.emptyPlace()
	newer := c.postgres.NewDatabase(c.t)
	mustMention(c.t, c.operate("storage", "check", "--dir", c.t.TempDir(), "--database", newer).exitsWith(2).stderr.String(), "holds no coordinator")
	check(c.t, c.postgres.Exec(newer, "CREATE TABLE migrations (version_id BIGINT, is_applied BOOLEAN)")) // so the check has made none
	check(c.t, c.postgres.Exec(newer, "INSERT INTO migrations (version_id, is_applied) VALUES (999, true)"))
	for _, wrong := range [][3]string{
		{strings.Replace(database, c.postgres.Address, freeAddress(c.t), 1), blobs, "check that PostgreSQL runs"},
		{strings.Replace(database, postgrestest.Password, postgrestest.Password+"x", 1), blobs, "check the user and the password"},
		{strings.Replace(database, "postgres://", "postgress://", 1), blobs, "--database takes a URL"},
		{newer, other[3], "999"},
		{database, "s3://no-such-bucket", "no such bucket"},
		{database, database, "write s3://BUCKET"},
		{database, other[3], "does not hold the blobs"},
		{database, "", "replicas must share"},
		{other[1], blobs, "blobs of another coordinator"},
	} {
		p := c.operate("serve", "--dir", c.t.TempDir(), "--listen", freeAddress(c.t), "--database", wrong[0], "--blobs", wrong[1])
		waitFor(c.t, "the refusal", p.hasExited)
		mustMention(c.t, p.stderr.String(), wrong[2])
	}
	mustMention(c.t, c.operate(slices.Concat([]string{"storage", "move", "--dir", c.path(replicaDirs[0])}, other)...).exitsWith(2).stderr.String(), "is running")
	c.mustBeWhole()
}
