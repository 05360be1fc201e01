package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/store"
)

// checkDeployable refuses what only a real federation has rules for.
func checkDeployable(j *job.Job) error {
	m := &j.Members
	if len(j.Name) > mostNameBytes {
		return j.Errorf("name", "is longer than the limit of %d bytes; shorten it", mostNameBytes)
	}
	if j.Stop.Rounds > 1<<31-1 {
		return j.Errorf("stop.rounds", "is past the limit of %d; lower it", 1<<31-1)
	}
	for key, names := range map[string][]string{"members.sites": m.Sites, "members.external": m.External} {
		for i, name := range names {
			if err := identity.CheckName("a site", name); err != nil {
				return j.Errorf(fmt.Sprint(key, ".", i), "%v", err)
			}
		}
	}
	if m.Sites != nil && !slices.ContainsFunc(m.Sites, func(site string) bool { return !slices.Contains(m.External, site) }) {
		return j.Errorf("members.external", "leaves no site to train; make fewer of them external")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Overrides)) {
		if slices.Contains(m.External, name) {
			return j.Errorf("members.overrides."+name, "is for an external site, which never trains; remove it")
		}
		if m.Sites != nil && !slices.Contains(m.Sites, name) {
			return j.Errorf("members.overrides."+name, "%s is not one of the job's sites; %s", fault.Quote(name), fault.Suggest(name, m.Sites))
		}
	}
	return nil
}

// checkSpelling refuses a name that differs from a site's by case alone. No such site can be invited, so the job would wait in vain.
func (c *Coordinator) checkSpelling(ctx context.Context, j *job.Job) error {
	accounts, err := c.store.Accounts(ctx)
	for _, list := range []struct {
		key   string
		names []string
	}{{"members.sites", j.Members.Sites}, {"members.external", j.Members.External}} {
		for i, name := range list.names {
			for _, a := range accounts {
				if a.Role == identity.Site && a.State == store.Active && a.Name != name && strings.EqualFold(a.Name, name) {
					return j.Errorf(fmt.Sprint(list.key, ".", i), "the site is called %s, not %s; write it so", fault.Quote(a.Name), fault.Quote(name))
				}
			}
		}
	}
	return err
}

// dataNameOf returns data.name or, without one, the only data set on offer, or else the job's own name.
func (c *Coordinator) dataNameOf(ctx context.Context, j *job.Job) (string, error) {
	name := j.Data.Name
	if name == "" {
		offers, err := c.store.Offers(ctx)
		switch names := slices.Sorted(maps.Keys(offers)); {
		case err != nil:
			return "", err
		case len(names) == 1:
			name = names[0]
		case len(names) == 0 || offers[j.Name] != nil:
			name = j.Name
		default:
			return "", j.Errorf("data.name", "is missing; choose from the data sets that sites offer: %s", fault.List(names))
		}
	}
	if err := identity.CheckName("a data set", name); err != nil {
		return "", j.Errorf("data.name", "%v", err)
	}
	return name, nil
}
