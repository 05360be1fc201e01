package sim

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/seed"
)

func (f *Federation) chooseMembers(ctx context.Context, sites []string) error {
	j := f.Job
	check := func(key, name string, among []string) error {
		if _, known := slices.BinarySearch(among, name); !known {
			return j.Errorf(key, "%s is not one of the job's sites; %s", fault.Quote(name), fault.Suggest(name, among))
		}
		return nil
	}
	for _, list := range []struct {
		key   string
		names []string
	}{{"members.sites", j.Members.Sites}, {"members.external", j.Members.External}} {
		for i, name := range list.names {
			if err := check(fmt.Sprint(list.key, ".", i), name, sites); err != nil {
				return err
			}
		}
	}
	if f.Roster = sites; j.Members.Sites != nil {
		f.Roster = j.Members.Listed()
	}
	if training := len(f.Roster) - len(j.Members.External); j.Members.Minimum > training {
		return j.Errorf("members.minimum", "is %d, but the job has only %d sites that are not external; lower it", j.Members.Minimum, training)
	}
	for _, name := range slices.Sorted(maps.Keys(j.Members.Overrides)) {
		if err := check("members.overrides."+name, name, f.Roster); err != nil {
			return err
		}
		if slices.Contains(j.Members.External, name) {
			return j.Errorf("members.overrides."+name, "is for an external site, which never trains; remove it")
		}
	}
	return f.chooseGroups(ctx, func(key, name string) error { return check(key, name, f.Roster) })
}

// chooseGroups checks the sites that the conditions name, and draws those of each fault.
func (f *Federation) chooseGroups(ctx context.Context, check func(key, name string) error) error {
	j := f.Job
	j.Simulate.Faults = slices.Clone(j.Simulate.Faults)
	checkAll := func(key string, i int, group job.Group) (err error) {
		for at := 0; at < len(group.Sites) && err == nil; at++ {
			err = check(fmt.Sprintf("simulate.%s.%d.sites.%d", key, i, at), group.Sites[at])
		}
		return err
	}
	for i := range j.Simulate.Faults {
		group := &j.Simulate.Faults[i].Group
		if err := checkAll("faults", i, *group); err != nil {
			return err
		}
		if group.Share > 0 {
			sites := slices.DeleteFunc(slices.Clone(f.Roster), func(site string) bool { return slices.Contains(j.Members.External, site) })
			seed.Shuffle(seed.Stream(j.Seed, i, "", "faults"), sites)
			group.Sites = sites[:min(len(sites), max(1, int(math.Round(group.Share*float64(len(sites))))))]
		}
		*group = job.Group{Sites: slices.Sorted(slices.Values(group.Sites))}
	}
	for i, delay := range j.Simulate.Delays {
		if err := checkAll("delays", i, delay.Group); err != nil {
			return err
		}
	}
	for i, sites := range f.delayGroups() {
		if len(sites) == 0 && len(j.Simulate.Delays) > 1 {
			f.warnings = append(f.warnings, fmt.Sprintf("simulate.delays.%d applies to no site, since its share of so few rounds to none; raise it, or name the sites", i))
		}
	}
	if f.held == nil && slices.ContainsFunc(j.Simulate.Delays, func(delay job.Delay) bool { return delay.Rows > 0 }) {
		return f.holdAll(ctx)
	}
	return nil
}

// CheckSites refuses a job that names a site which it does not have. It reads no data, so it passes one whose sites only the data names.
func CheckSites(ctx context.Context, j *job.Job) error {
	if j.Simulate.Train != nil || len(j.Simulate.Sites) == 0 {
		return nil
	}
	f := &Federation{Job: new(*j), held: map[string]data.Splits{}}
	return f.chooseMembers(ctx, slices.Sorted(maps.Keys(j.Simulate.Sites)))
}
