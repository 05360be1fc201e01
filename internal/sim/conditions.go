package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/seed"
)

// Conditions say how long each simulated task takes, and which are lost. Every draw follows from the task alone.
type Conditions struct {
	job    *job.Job
	delays map[string]job.Delay // with the seconds for the site's own rows
	lose   func(site string)    // is told of a task that others would wait for in vain
}

// never is past every deadline, and far from overflowing.
const never = math.MaxInt64 / 4

func seconds(s float64) time.Duration { return time.Duration(min(s*float64(time.Second), never)) }

// delayGroups lists the sites of each delay: those that it names, or its share of the other sites that train, drawn at random.
func (f *Federation) delayGroups() (groups [][]string) {
	taken := map[string]bool{}
	for _, delay := range f.Job.Simulate.Delays {
		groups = append(groups, delay.Sites)
	}
	for _, site := range slices.Concat(slices.Concat(groups...), f.Job.Members.External) {
		taken[site] = true
	}
	rest := slices.DeleteFunc(slices.Clone(f.Roster), func(site string) bool { return taken[site] })
	seed.Shuffle(seed.Stream(f.Job.Seed, 0, "", "delays"), rest)
	from, share := 0, 0.0
	for i, delay := range f.Job.Simulate.Delays {
		if share += delay.Share; delay.Share > 0 {
			to := min(len(rest), int(math.Round(share*float64(len(rest)))))
			groups[i], from = rest[from:to], to
		}
	}
	return groups
}

// Conditions gives each site its delay.
func (f *Federation) Conditions() *Conditions {
	c := &Conditions{job: f.Job, delays: make(map[string]job.Delay, len(f.Roster)), lose: func(string) {}}
	for _, site := range f.Roster {
		c.delays[site] = job.Delay{Seconds: 1}
	}
	for i, sites := range f.delayGroups() {
		for _, site := range sites {
			delay := f.Job.Simulate.Delays[i]
			if delay.Rows > 0 {
				delay.Seconds *= float64(f.held[site][data.Train].Len()) / float64(delay.Rows)
			}
			c.delays[site] = delay
		}
	}
	return c
}

// random goes by the time of sending, not by the attempt: a second try is later, and a restart is not.
func (c *Conditions) random(task *fed.Task, purpose string) *rand.Rand {
	return seed.Stream(c.job.Seed, task.ID.Round, task.Site, fmt.Sprint(purpose, " ", int64(task.Sent)))
}

// isLost reports whether a task is never answered. A site that has dropped out for good does not score either.
func (c *Conditions) isLost(task *fed.Task, ends time.Duration) bool {
	for i, fault := range c.job.FaultsAt(task.Site, job.Dropouts) {
		applies := task.ID.Round > 0 && ends >= fault.After && (task.Trains || fault.Probability == 1)
		if applies && c.random(task, fmt.Sprint("dropout ", i)).Float64() < fault.Probability {
			return true
		}
	}
	return false
}

// work is the time from a task's sending until its reply starts on its way. Only training takes any.
func (c *Conditions) work(task *fed.Task) time.Duration {
	var took time.Duration
	if delay := c.delays[task.Site]; task.Trains {
		took = transfer(task.Input.Size(), delay.DownloadMbps) + seconds(delay.Seconds*float64(max(1, task.Passes))*c.luck(task, &delay))
	}
	if c.isLost(task, task.Sent+took) {
		return never
	}
	return took
}

// luck draws a factor whose mean is 1.
func (c *Conditions) luck(task *fed.Task, delay *job.Delay) float64 {
	switch delay.Distribution {
	case "uniform":
		return 1 + delay.Spread*(2*c.random(task, "delay").Float64()-1)
	case "exponential":
		return c.random(task, "delay").ExpFloat64()
	case "lognormal":
		return math.Exp(delay.Spread*c.random(task, "delay").NormFloat64() - delay.Spread*delay.Spread/2)
	}
	return 1
}

func (c *Conditions) uploadMbps(task *fed.Task) float64 {
	if !task.Trains {
		return 0
	}
	return c.delays[task.Site].UploadMbps
}

func transfer(bytes int64, mbps float64) time.Duration {
	if mbps == 0 {
		return 0
	}
	return seconds(8 * float64(bytes) / (1e6 * mbps))
}
