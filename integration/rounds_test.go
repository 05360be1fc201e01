//go:build integration && linux

package integration

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// shortDeadline is still hundreds of times what a healthy site's task takes.
const shortDeadline = "members.deadline=4s"

func TestAHungSiteFailsTheJobByNameAndResumeFinishesIt(t *testing.T) {
	t.Parallel()
	f, j := newFederation(t).start(), job{shortDeadline}
	id, gate := f.submitAndHold(j)
	f.sites["north"].signal(syscall.SIGSTOP)
	gate.open()
	mustMention(t, f.wait(id).exitsWith(1).stderr.String(), "site north: no reply within 4s", "consort job resume "+id)
	if status := f.status(id); status.State != "failed" || strings.Contains(status.Reason, "east") || strings.Contains(status.Reason, "south") {
		t.Errorf("the job should have failed through north alone: %+v", status)
	}
	f.sites["north"].signal(syscall.SIGCONT)
	f.admin("job", "resume", id).exitsWith(0)
	f.mustMatchSimulator(id, j)
}

func TestAQuorumGoesOnWithoutAHungSite(t *testing.T) {
	t.Parallel()
	const rounds = 8
	f := newFederation(t).start()
	id, gate := f.submitAndHold(job{shortDeadline, "members.quorum=0.5", fmt.Sprint("stop.rounds=", rounds)})
	f.sites["north"].signal(syscall.SIGSTOP)
	gate.open()
	mustMention(t, f.wait(id).exitsWith(0).stderr.String(), "north")
	if s := f.summaryIn(f.path("runs", id)); s.Rounds != rounds || s.Updates < 2*rounds || s.Updates >= 3*rounds {
		t.Errorf("every round should have two updates, and only the first few a third: %+v", s)
	}
	f.sites["north"].signal(syscall.SIGCONT)
	f.mustReachEverySite(id)
}

// Not parallel: its sites take every core.
func TestCancellingStopsTheSitesInMidTask(t *testing.T) {
	f := newFederation(t).start()
	id := f.submit(job{"local={epochs: 1000000, optimizer: {type: sgd, learning_rate: 0.001}}", "model.layers=[{dense: 64}, relu]"})
	for _, site := range f.sites {
		const farMoreThanReadingItsData = 50
		before := site.processorTicks()
		waitFor(t, site.name+" to train", func() bool { return site.processorTicks() > before+farMoreThanReadingItsData })
	}
	f.admin("job", "cancel", id).exitsWith(0)
	for name, site := range f.sites {
		waitFor(t, name+" to record the cancellation", func() bool {
			var jobs []struct{ State string }
			check(t, json.Unmarshal([]byte(f.consort("site", "log", "--dir", f.path(name), "--json").result()), &jobs))
			return len(jobs) == 1 && jobs[0].State == "cancelled"
		})
		waitFor(t, name+" to fall idle", func() bool {
			before := site.processorTicks()
			time.Sleep(300 * time.Millisecond)
			return site.processorTicks() == before
		})
	}
	mustMention(t, f.wait(id).exitsWith(1).stderr.String(), "cancelled")
	f.mustMatchSimulator(f.submit(nil), nil)
}

// processorTicks is the time for which a process has run in user mode, in hundredths of a second.
func (p *process) processorTicks() int {
	_, afterName, _ := strings.Cut(string(readFile(p.t, fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))), ") ")
	ticks, err := strconv.Atoi(strings.Fields(afterName)[11])
	check(p.t, err)
	return ticks
}
