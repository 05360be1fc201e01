//go:build integration && linux

package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/source/sourcetest"
	"github.com/consort-fl/consort/internal/wire"
)

var (
	soakFaults = flag.Int("soak-faults", 10, "for each kind of coordinator")
	soakSeed   = flag.Uint64("soak-seed", 1, "chooses the faults, their victims and their lengths")
)

// looseJobs do not repeat bit for bit.
var looseJobs = map[string]job{
	"fedasync":               asynchronousJob("fedasync"),
	"fedbuff":                asynchronousJob("{type: fedbuff, buffer: 2, compress: int8}"),
	"semisync":               asynchronousJob("semisync"),
	"quorum":                 {"members={quorum: 0.6, deadline: 3s}", "stop.rounds=30"},
	"private":                {"privacy={secure_aggregation: true, differential: {epsilon: 3}}", "model=linear", "strategy=fedavg", "data.use=[age]", "data.bounds={age: [18, 100]}", "stop.rounds=10"},
	"async parameter server": clickJob("strategy={consistency: async, shards: 2}"),
}

func exactJobs() map[string]job {
	jobs := maps.Clone(crashJobs)
	jobs["parameter server"], jobs["parameter server on shards"] = clickJob(), clickJob("strategy.shards=2")
	return jobs
}

// soak keeps jobs of every kind going while faults strike.
type soak struct {
	*federation
	coordinators []*process
	faults       map[string]func(length time.Duration) // beside those that any coordinator has
	checkStorage func()

	random  *rand.Rand
	client  *remote.Client
	jobs    map[string]job
	kinds   []string
	kindOf  map[string]string // by id
	going   []string
	resumed int
}

func TestSoak(t *testing.T) {
	t.Parallel()
	t.Run("one process", func(t *testing.T) {
		t.Parallel()
		f := newFederation(t)
		disk := newSmallDisk(t, f.path("coordinator"), 256<<20)
		f.adminFlags, f.relay = []string{"--patience", patience.String()}, newRelay(t, f.address)
		f.serve("--url", "https://"+f.relay.address, "--metrics-listen", freeAddress(t))
		f.join(nil)
		s := &soak{federation: f, coordinators: []*process{f.coordinator}}
		s.faults = map[string]func(time.Duration){"full disk": func(length time.Duration) { during(length, disk.fill(f.coordinator)) }}
		s.checkStorage = func() { f.consort("storage", "check", "--dir", f.path("coordinator")).exitsWith(0) }
		s.run(0)
	})
	t.Run("replicas", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, sourcetest.StartS3(t)).behindRelay()
		s := &soak{federation: c.federation, coordinators: c.replicas, checkStorage: c.mustBeWhole}
		s.faults = map[string]func(time.Duration){
			"S3 away": func(length time.Duration) { during(length, c.toS3.takeAway()) },
			"PostgreSQL crashed": func(length time.Duration) {
				c.postgres.Crash()
				during(length, c.postgres.Restart)
			},
			"backup and collection": func(time.Duration) {
				c.operate("backup", "--dir", c.path(replicaDirs[0]), "-o", c.path("backup.tar"), "--overwrite").exitsWith(0)
				c.operate("storage", "collect", "--dir", c.path(replicaDirs[0])).exitsWith(0)
			},
		}
		s.run(1)
	})
}

func during(length time.Duration, end func()) {
	time.Sleep(length)
	end()
}

func (s *soak) run(stream uint64) {
	t := s.t
	for range 2 {
		s.addShard(s.relay.branch, nil)
	}
	var err error
	s.client, err = remote.Open(s.profile, "", remote.Options{Patience: patience, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	defer s.client.Close()
	s.random, s.jobs, s.kindOf = rand.New(rand.NewPCG(*soakSeed, stream)), exactJobs(), map[string]string{}
	maps.Copy(s.jobs, looseJobs)
	s.kinds = slices.Sorted(maps.Keys(s.jobs))
	s.random.Shuffle(len(s.kinds), func(i, j int) { s.kinds[i], s.kinds[j] = s.kinds[j], s.kinds[i] })
	s.addFaults()
	before, letters, began := s.usage(), s.startLetters(), time.Now()

	struck := map[string]int{}
	for len(s.faults) > 0 && total(struck) < *soakFaults {
		names := slices.Sorted(maps.Keys(s.faults))
		for _, i := range s.random.Perm(len(names))[:min(len(names), *soakFaults-total(struck))] {
			s.keepGoing(4)
			time.Sleep(time.Duration(300+s.random.IntN(1200)) * time.Millisecond)
			length := time.Duration(math.Pow(s.random.Float64(), 3) * float64(8*time.Second)) // a few outlast a lease
			s.faults[names[i]](length)
			struck[names[i]]++
		}
		if total(struck) >= *soakFaults/2 { // a leak shows only in a process that lives on
			delete(s.faults, "coordinator killed")
		}
	}
	waitFor(t, "the last jobs", func() bool { s.keepGoing(0); return len(s.going) == 0 })
	messages, took := letters(), time.Since(began)
	if *soakFaults >= 100 && len(s.kindOf) < len(s.kinds) {
		t.Errorf("only %d jobs have run, of %d kinds", len(s.kindOf), len(s.kinds))
	}
	exact := s.mustHaveSoundModels()
	s.checkStorage()
	t.Logf("%d faults in %v: %v", total(struck), took.Round(time.Second), struck)
	t.Logf("%d jobs of %d kinds, of which %d are bit for bit the simulator's; %d resumed by their owner; %d messages", len(s.kindOf), min(len(s.kindOf), len(s.kinds)), exact, s.resumed, messages)
	s.mustBeBackTo(before)
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func (s *soak) addFaults() {
	others := s.services()[1:]
	for name, victims := range map[string][]*process{"coordinator": s.coordinators, "site": others[:len(siteNames)], "shard": s.shards} {
		pick := func() *process { return victims[s.random.IntN(len(victims))] }
		s.faults[name+" killed"] = func(length time.Duration) {
			p := pick()
			p.kill()
			if during(length, p.start); name == "coordinator" {
				p.waitForLog(coordinatorIsUp)
			}
		}
		s.faults[name+" paused"] = func(length time.Duration) {
			p := pick()
			p.signal(syscall.SIGSTOP)
			during(length, func() { p.signal(syscall.SIGCONT) })
		}
	}
	s.faults["connections cut"] = func(length time.Duration) { during(length/4, s.relay.takeAway()) }
	s.faults["connections slow"] = func(length time.Duration) {
		s.relay.delay.Store(int64(100 * time.Millisecond))
		during(time.Second+length, func() { s.relay.delay.Store(0) })
	}
}

// keepGoing submits jobs until so many are under way. Only a job with a deadline of seconds may fail, and its owner then resumes it.
func (s *soak) keepGoing(jobs int) {
	ctx := s.t.Context()
	s.going = slices.DeleteFunc(s.going, func(id string) bool {
		response, err := s.client.Jobs.GetJob(ctx, &wire.GetJobRequest{JobId: id})
		if check(s.t, err); response.Job.State == wire.Failed {
			if s.resumed++; s.kindOf[id] != "quorum" {
				s.t.Errorf("%s (%s) has failed: %s", id, s.kindOf[id], response.Job.Reason)
			}
			_, err = s.client.Jobs.ResumeJob(ctx, &wire.ResumeJobRequest{JobId: id})
			check(s.t, err)
		}
		return response.Job.State == wire.Done
	})
	for len(s.going) < jobs {
		id, kind := fmt.Sprint("job-", len(s.kindOf)), s.kinds[len(s.kindOf)%len(s.kinds)]
		_, err := s.client.Jobs.SubmitJob(ctx, &wire.SubmitJobRequest{Id: id, Text: jobText, Set: s.jobs[kind]})
		check(s.t, err)
		s.kindOf[id], s.going = kind, append(s.going, id)
	}
}

// mustHaveSoundModels also has each ledger verified against the heads that its owner and a site have seen.
func (s *soak) mustHaveSoundModels() (exact int) {
	simulated := map[string]string{}
	for id, kind := range s.kindOf {
		if simulated[kind] == "" {
			simulated[kind] = s.path("simulations", id)
			s.consort(s.jobArgs(s.jobs[kind], "simulate", "--out", simulated[kind])...).exitsWith(0)
		}
		s.wait(id).exitsWith(0)
		s.mustReachEverySite(id)
		s.admin("lineage", "show", id).exitsWith(0)
		s.consort("lineage", "show", id, "--profile", s.path("east", "site.profile")).exitsWith(0)
		if looseJobs[kind] == nil {
			exact++
			if got, want := s.summaryIn(s.path("runs", id)), s.summaryIn(simulated[kind]); got != want {
				s.t.Errorf("%s (%s) has made %+v, and the simulator %+v", id, kind, got, want)
			}
		} else if got, want := s.aucOf(s.path("runs", id), kind), s.aucOf(simulated[kind], kind); got < want-0.05 {
			s.t.Errorf("%s (%s) has an AUC of %v, and the simulator's model %v", id, kind, got, want)
		}
	}
	return exact
}

func (s *soak) aucOf(run, kind string) float64 {
	var scores struct{ AUC float64 }
	file := map[bool]string{true: "east.svm", false: "east.csv"}[strings.Contains(kind, "parameter server")]
	check(s.t, json.Unmarshal([]byte(s.consort("evaluate", run, s.path(file), "--json").result()), &scores))
	return scores.AUC
}
