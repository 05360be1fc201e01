package async

import (
	"fmt"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/strategy/plan"
)

// tally is what each site has done. Its vectors are in the order of Sites.
type tally struct {
	Sites     []string `json:"sites"`
	Updates   []int64  `json:"updates"`
	Staleness []int64  `json:"staleness"` // summed over its updates
	Dropped   []int64  `json:"dropped"`

	Ended      int64               `json:"ended"` // tasks
	AllDropped int64               `json:"all_dropped"`
	Troubles   map[string]*trouble `json:"troubles"`
}

// trouble is the tasks that a site has failed since its last reply.
type trouble struct {
	Failures int          `json:"failures"`
	Last     *fed.Failure `json:"last"`
	Until    int64        `json:"until"` // it rests until so many tasks have ended, so that a dead site does not keep a live one's place
}

func (t *tally) admit(sites []string) {
	for _, site := range sites {
		if at, known := slices.BinarySearch(t.Sites, site); !known {
			t.Sites = slices.Insert(t.Sites, at, site)
			t.Updates, t.Staleness, t.Dropped = slices.Insert(t.Updates, at, 0), slices.Insert(t.Staleness, at, 0), slices.Insert(t.Dropped, at, 0)
		}
	}
}

func (t *tally) noteReply(site string) (at int) {
	t.Ended++
	delete(t.Troubles, site)
	at, _ = slices.BinarySearch(t.Sites, site)
	return at
}

func (t *tally) noteUpdate(site string, staleness int) {
	at := t.noteReply(site)
	t.Updates[at]++
	t.Staleness[at] += int64(staleness)
}

func (t *tally) noteDrop(site string) {
	t.Dropped[t.noteReply(site)]++
	t.AllDropped++
}

// noteFailure reports whether it is news.
func (t *tally) noteFailure(site string, failure *fed.Failure, sites int) bool {
	const longestRest = 4 // doublings
	if t.Ended++; t.Troubles == nil {
		t.Troubles = map[string]*trouble{}
	}
	now := &trouble{Failures: 1, Last: failure}
	if before := t.Troubles[site]; before != nil {
		now.Failures += before.Failures
	}
	now.Until, t.Troubles[site] = t.Ended+int64(sites)<<min(now.Failures-1, longestRest), now
	return now.Failures == 1 && !failure.Left
}

// available leaves out the idle sites that rest, unless the job would then have nothing to wait for.
func (t *tally) available(idle []string, noneBusy bool) []string {
	rests := func(site string) bool { return t.Troubles[site] != nil && t.Troubles[site].Until > t.Ended }
	if noneBusy && !slices.ContainsFunc(idle, func(site string) bool { return !rests(site) }) {
		return idle
	}
	return slices.DeleteFunc(idle, rests)
}

// checkQuorum fails once too many sites have failed time after time.
func (t *tally) checkQuorum(r *fed.Round, j *job.Job, sites []string) error {
	short := &fed.QuorumError{Round: r.Number, Asked: len(sites), Needed: j.Members.Needed(len(sites)), Final: true}
	for _, site := range sites {
		if trouble := t.Troubles[site]; trouble != nil && trouble.Failures >= fed.MaxAttempts {
			short.Add(site, trouble.Last)
		}
	}
	if short.IsShort() {
		return short
	}
	return nil
}

// IsFailing reports whether a site's last task has failed.
func (b *Base) IsFailing(site string) bool { return b.Tally.Troubles[site] != nil }

// Describe adds each site's part to a summary.
func (b *Base) Describe(_ *job.Job, result *run.Result) {
	summary := result.Summary
	t := &b.Tally
	summary.DroppedUpdates = &t.AllDropped
	for at, name := range t.Sites {
		summary.Sites[name].Participation = &run.Participation{
			Updates: t.Updates[at], UpdateShare: float64(t.Updates[at]) / float64(max(1, summary.Updates)),
			Staleness: float64(t.Staleness[at]) / float64(max(1, t.Updates[at])), Dropped: t.Dropped[at],
		}
	}
}

// Imbalance warns if the sites with clearly more updates than the others have far more than their rows would give them.
func (b *Base) Imbalance(p *plan.Plan) string {
	const enoughEach, clearlyMore, farMore = 10, 1.25, 0.3
	t, all, sites := &b.Tally, 0.0, float64(len(b.Tally.Sites))
	for _, updates := range t.Updates {
		all += float64(updates)
	}
	var fast []string
	updates, rows, allRows := 0.0, 0.0, float64(p.Census.AllTrainingRows())
	for site, held := range p.Census.TrainingRows() {
		if at, known := slices.BinarySearch(t.Sites, site); known && float64(t.Updates[at]) > clearlyMore*all/sites {
			fast, updates, rows = append(fast, site), updates+float64(t.Updates[at])/all, rows+float64(held)/allRows
		}
	}
	if all < enoughEach*sites || updates-rows < farMore {
		return ""
	}
	return fmt.Sprintf("the fastest sites made %.0f%% of the updates with %.0f%% of the rows, so the model leans to their data: %s", 100*updates, 100*rows, fault.List(fast))
}
