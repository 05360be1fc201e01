// Package rig is what the Go benchmarks share: a real coordinator as a process, and a crowd of real site agents in this one.
// All of it is on loopback, with generated rows. It needs Linux, and ends the program at the first error.
package rig

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/consort-fl/consort/internal/demo"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/storage"
	"github.com/consort-fl/consort/internal/wire"
)

// Check panics, so that a deferred Close still ends the processes.
func Check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Median sorts its values.
func Median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// Rig is a coordinator and its sites.
type Rig struct {
	Dir   string
	Admin *remote.Client

	ctx     context.Context
	stop    context.CancelFunc
	listen  string
	flags   []string
	server  *exec.Cmd
	sites   int
	running sync.WaitGroup
}

var quiet = slog.New(slog.DiscardHandler)

// Start builds the binary, and runs "consort serve" with some more flags.
func Start(flags ...string) *Rig {
	r := &Rig{Dir: Must(os.MkdirTemp("", "consort-bench-")), flags: flags}
	r.ctx, r.stop = context.WithCancel(context.Background())
	if output, err := exec.Command("go", "build", "-o", r.Dir, "github.com/consort-fl/consort/cmd/consort").CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, output)
	}
	Check(demo.WriteClinics(r.Dir))
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	r.listen = listener.Addr().String()
	Check(listener.Close())
	r.serve()
	profile := filepath.Join(r.Dir, "hub", storage.AdminProfileFile)
	Until(func() bool { _, err := os.Stat(profile); return err == nil })
	r.Admin = Must(remote.New(Must(identity.LoadProfile(profile)), remote.Options{Patience: time.Minute, Log: quiet}))
	return r
}

func (r *Rig) serve() {
	r.server = exec.Command(filepath.Join(r.Dir, "consort"),
		append([]string{"serve", "--dir", filepath.Join(r.Dir, "hub"), "--listen", r.listen, "--log-level", "warn"}, r.flags...)...)
	r.server.Stderr = os.Stderr
	Check(r.server.Start())
}

func (r *Rig) kill() {
	Check(r.server.Process.Kill())
	_ = r.server.Wait() // it says "killed"
}

// Restart leaves the coordinator with nothing in its memory.
func (r *Rig) Restart() {
	r.kill()
	r.serve()
	r.untilAllOnline()
}

// Close ends all, and removes its files.
func (r *Rig) Close() {
	r.stop()
	r.running.Wait()
	r.kill()
	os.RemoveAll(r.Dir)
}

// Until waits for something, for up to half an hour.
func Until(holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(min(20*time.Millisecond+time.Since(began)/50, time.Second)) {
		if time.Since(began) > 30*time.Minute {
			log.Panic("waited in vain")
		}
	}
}

// SiteName is that of the site with a number.
func SiteName(i int) string { return fmt.Sprintf("site-%04d", i) }

// Grow adds sites until there are so many, and waits until all are online. Each offers "clinics".
func (r *Rig) Grow(sites int) {
	for ; r.sites < sites; r.sites++ {
		name := SiteName(r.sites)
		options := site.Options{
			Folder: site.Folder(filepath.Join(r.Dir, name)), Log: quiet,
			Join:  Must(r.Admin.Accounts.Invite(r.ctx, &wire.InviteRequest{Name: name})).Invitation,
			Flags: site.Flags{Data: map[string]string{"clinics": filepath.Join(r.Dir, "west.csv")}, Approval: site.Automatic},
		}
		r.running.Go(func() { Check(site.Run(r.ctx, options)) })
	}
	r.untilAllOnline()
}

func (r *Rig) untilAllOnline() {
	Until(func() bool {
		data := Must(r.Admin.Accounts.ListData(r.ctx, &wire.ListDataRequest{})).Data
		return len(data) == 1 && len(data[0].Sites) == r.sites && len(data[0].Offline) == 0
	})
}

// Submit starts a small network's job, with some changes as --set takes them.
func (r *Rig) Submit(set ...string) (id string) {
	const text = "data: {name: clinics, label: readmitted, group: patient}\nmodel: {type: network, layers: [{dense: 8}, relu]}\n"
	return Must(r.Admin.Jobs.SubmitJob(r.ctx, &wire.SubmitJobRequest{Text: text, Set: set})).Job.Id
}

// Round is a job's last. The job must not have failed.
func (r *Rig) Round(id string) (round int, done bool) {
	for _, j := range Must(r.Admin.Jobs.ListJobs(r.ctx, &wire.ListJobsRequest{})).Jobs {
		if j.Id == id && j.State != wire.Failed {
			return int(j.Round), j.State == wire.Done
		}
	}
	log.Panicf("%s: %s", id, Must(r.Admin.Jobs.GetJob(r.ctx, &wire.GetJobRequest{JobId: id})).Job.Reason)
	return 0, false
}

// AwaitRound returns a job's last round, once that is at least some round.
func (r *Rig) AwaitRound(id string, least int) (round int) {
	for began := time.Now(); round < least; time.Sleep(20 * time.Millisecond) {
		if round, _ = r.Round(id); time.Since(began) > 30*time.Minute {
			log.Panicf("%s stands at round %d", id, round)
		}
	}
	return round
}

// Rounds returns every job's last, by id.
func (r *Rig) Rounds() map[string]int {
	rounds := map[string]int{}
	for _, j := range Must(r.Admin.Jobs.ListJobs(r.ctx, &wire.ListJobsRequest{})).Jobs {
		rounds[j.Id] = int(j.Round)
	}
	return rounds
}

// Cancel ends a job.
func (r *Rig) Cancel(id string) {
	Must(r.Admin.Jobs.CancelJob(r.ctx, &wire.CancelJobRequest{JobId: id}))
}

// Megabytes reads a line of the coordinator's /proc status, such as VmRSS or VmHWM.
func (r *Rig) Megabytes(name string) float64 {
	_, rest, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", r.server.Process.Pid)))), name+":")
	return Must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024 / 1e6
}

// ProcessorSeconds is what the coordinator has used.
func (r *Rig) ProcessorSeconds() float64 {
	const ticksPerSecond = 100
	fields := strings.Fields(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.server.Process.Pid)))))
	return (Must(strconv.ParseFloat(fields[13], 64)) + Must(strconv.ParseFloat(fields[14], 64))) / ticksPerSecond
}
