package coordinator

import (
	"cmp"
	"slices"
	"time"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

func (h *host) expire(m *mail) {
	why := h.noteMiss(m.Site)
	if why == "" && m.Together {
		why = h.heldUpBy()
	}
	m.failure = &fed.Failure{Reason: cmp.Or(why, "it did not answer its task again in time"), TimedOut: true}
	h.note(m, fed.Event{TimedOut: true, Why: why})
}

// heldUpBy is why a task that waits for others is late, if some of their sites are offline.
func (h *host) heldUpBy() string {
	var absent []string
	for _, m := range h.due {
		if isOnline, _ := h.callers.presence(m.Site); m.Together && !m.answered && !isOnline && !slices.Contains(absent, m.Site) {
			absent = append(absent, m.Site)
		}
	}
	if absent == nil {
		return ""
	}
	return "it may only have been waiting for " + fault.List(absent)
}

// expireOffline gives a dead site's place to another. If all seem dead, the trouble may be here, and they get their whole deadline.
func (h *host) expireOffline(now time.Time) {
	const grace = 2 * wire.MaxRetryDelay
	isOnline := func(site string) bool { online, _ := h.callers.presence(site); return online }
	anyOnline := slices.ContainsFunc(h.members, func(m *store.Member) bool { return m.State == wire.Joined && isOnline(m.Site) })
	for _, m := range h.due {
		switch {
		case !m.isOut():
		case !anyOnline || isOnline(m.Site):
			m.offline = time.Time{}
		case m.offline.IsZero():
			m.offline = now
		case now.Sub(m.offline) >= grace:
			h.expire(m)
		}
	}
}
