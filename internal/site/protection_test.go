package site_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/site"
	"github.com/consort-fl/consort/internal/wire"
)

const masked = "privacy.secure_aggregation=true"

func private(epsilon float64, sets ...string) []string {
	return append([]string{fmt.Sprint("privacy.differential.epsilon=", epsilon), "data.bounds={age: [30, 80]}", "data.categorical={sex: [m, w]}"}, sets...)
}

func policy(keys string) string { return heart + "policy: {approval: automatic, " + keys + "}\n" }

// withPeer starts another site of the same coordinator, and returns its key.
func (c *clinic) withPeer(name string) string {
	peer := newFolder(c.t, heart+automatic)
	options := site.Options{Folder: peer.Folder, Join: c.invite(name, identity.Site), Log: logOf(c.t)}
	background(c.t, func(ctx context.Context) error { return site.Run(ctx, options) })
	eventually(c.t, "the peer has joined", func() bool { _, err := os.Stat(peer.path("flags.json")); return err == nil })
	profile, err := peer.Profile("")
	must(c.t, err)
	return fmt.Sprintf("%x", profile.PublicKey())
}

func TestJobWithLessProtectionIsDeclined(t *testing.T) {
	t.Parallel()
	c := newClinic(t, heart).start()
	c.withPeer("basel")
	c.withPeer("bern")
	const three = "members.sites=[basel, bern, zurich]"
	for _, declined := range []struct {
		policy, reason string
		sets           []string
	}{
		{"secure_aggregation: true", "add privacy.secure_aggregation: true", nil},
		{"min_cohort: 4", "policy.min_cohort is 4, and the job sums only 3", []string{masked}},
		{fmt.Sprintf("peers: {bern: a%063d, chur: b%063d}", 0, 0), "policy.peers does not list basel", []string{masked}},
		{fmt.Sprintf("peers: {bern: a%063d, chur: b%063d}", 0, 0), "list the job's in members.sites", []string{masked, "members.sites=null"}},
		{"max_epsilon: 2", "add privacy.differential: {epsilon: 2}", []string{masked}},
		{"max_epsilon: 2", "max_epsilon is 2, and the job's epsilon is 2.5", private(2.5)},
		{"max_epsilon: 2", "max_delta is 1e-05", private(1, "privacy.differential.delta=0.001")},
		{"lifetime_epsilon: {heart: 2}", "asks for differential privacy", nil},
	} {
		c.write("site.yaml", policy(declined.policy))
		id := c.submit(append([]string{three}, declined.sets...)...)
		eventually(t, "it says: "+declined.reason, func() bool {
			return slices.ContainsFunc(c.job(id).Members, func(m *wire.Member) bool {
				return m.State == wire.Declined && strings.Contains(m.Reason, declined.reason)
			})
		})
		same(t, "replies", c.replies(id), 0)
		if err := c.Decide(id, wire.Joined, ""); c.job(id).State != wire.Done {
			refused(t, err, "whatever its operator approves")
		}
	}
}

func TestPinnedPeersAndOwnScores(t *testing.T) {
	t.Parallel()
	c := newClinic(t, heart).start()
	basel, bern := c.withPeer("basel"), c.withPeer("bern")
	sets := []string{masked, "members.sites=[basel, bern, zurich]"}
	c.write("site.yaml", policy(fmt.Sprintf("peers: {basel: %s, bern: %s}", basel, basel)))
	c.awaitEnd(c.submit(sets...), wire.Failed, `refuses the keys given for site "bern": its policy.peers has another key`)

	c.write("site.yaml", policy(fmt.Sprintf("min_cohort: 3, peers: {basel: %s, bern: %s}", basel, bern)))
	id := c.submit(sets...)
	c.awaitModel(id)
	same(t, "the owner sees the site's scores", c.summary(id).Sites["zurich"].Test != nil, false)
	eventually(t, "the site has noted the end", func() bool { r, err := c.Find(id); return err == nil && r.Ended == wire.Done })
	record, _ := c.Find(id)
	account, err := c.Account(record)
	must(t, err)
	same(t, "its own", []int64{int64(account.Scores.Round), account.Scores.Test.Rows}, []int64{2, 6})
	left, _ := filepath.Glob(c.path("jobs/" + id + "/vault/*/*"))
	same(t, "what is left of its secrets", len(left) == 1 && filepath.Base(left[0]) == "closed", true)
	c.expectNothingLeaked()
}

func TestLifetimeBudgetHoldsAcrossJobsAndRestarts(t *testing.T) {
	t.Parallel()
	c := newClinic(t, policy("lifetime_epsilon: {heart: 5}")).start()
	spent := func() float64 {
		charges, err := c.Charges()
		must(t, err)
		epsilon, _ := charges.Spent("heart")
		return epsilon
	}
	c.awaitEnd(c.submit(private(3, "data.bounds=null")...), wire.Failed, "data.bounds")
	eventually(t, "a job that never trained has cost nothing", func() bool { return spent() == 0 })

	waiting := c.submit(private(3, "members.sites=[zurich, absent]")...)
	eventually(t, "a job that the site has joined has its part", func() bool { return spent() == 3 })
	c.awaitEnd(c.submit(private(3)...), wire.Failed, "of which 2 is left")
	_, err := c.admin.Jobs.CancelJob(t.Context(), &wire.CancelJobRequest{JobId: waiting})
	must(t, err)
	eventually(t, "its part is free again", func() bool { return spent() == 0 })

	id := c.submit(private(3, "stop.rounds=60")...)
	c.awaitRoundAfter(id, 2)
	c.start().awaitEnd(id, wire.Done)
	same(t, "spent, with a restart", spent(), 3)
	same(t, "the rounds", c.summary(id).Rounds, 60)

	c.start().awaitEnd(c.submit(private(2.5)...), wire.Failed, "lifetime_epsilon for this data set is 5, of which 2 is left")
	c.awaitEnd(c.submit(private(2)...), wire.Done)
	same(t, "spent in all", spent(), 5)

	c.write("privacy.json", "{")
	c.awaitPending(c.submit(private(1)...), "record of privacy spent cannot be read")
}

func TestPrivateJobLearnsNothingFromFaultsOrStatistics(t *testing.T) {
	t.Parallel()
	c := newClinic(t, heart+automatic).start()
	id := c.submit(private(1)...)
	c.awaitEnd(id, wire.Done)
	var ops []string
	for _, sent := range c.sent(id) {
		switch sent.Op {
		case "plan.rows":
			same(t, "its counts", len(sent.Counts), 1)
		case "average.train":
			contains(t, string(sent.Fields), `"loss":0,`)
		}
		ops = append(ops, sent.Op)
	}
	same(t, "what has left", ops, []string{"", "plan.public_columns", "plan.rows", "average.train", "average.train", "score.noisy"})

	c.write("heart.csv", patients(1, 60)+"x,-5,m,no\n")
	id = c.submit(private(1, "data.transform={age: log1p}")...)
	eventually(t, "the site says that it is unable", func() bool { return c.job(id).Members[0].State == wire.Unable })
	contains(t, c.job(id).Members[0].Reason, "does not say where")
}

func TestJobCannotCountRowsByItsChoiceOfLabel(t *testing.T) {
	t.Parallel()
	c := newClinic(t, policy("labels: [ILL]")).start()
	c.awaitEnd(c.submit(private(1, "data.label=sex")...), wire.Failed, "policy.labels does not list")
	c.awaitEnd(c.submit(private(1, `data.missing={" ill": [no]}`)...), wire.Failed, "data.missing names the label")
	c.awaitEnd(c.submit(private(1)...), wire.Done)
}

func TestReviewStatesTheGuarantee(t *testing.T) {
	t.Parallel()
	c := newClinic(t, heart+"policy: {lifetime_epsilon: {heart: 5}}").start()
	c.awaitPending(c.submit(private(2, "data.categorical.sex=[f, m]")...), "approval")
	contains(t, strings.Join(c.pending()[0].Files[0].Notes, ""), `"sex" holds a value that data.categorical does not list`)
	same(t, "the guarantee", c.pending()[0].Guarantee, site.Guarantee{Epsilon: 2, Delta: 1e-5, Lifetime: new(5.0)})
}

func TestMistakesInThePolicyAreNamed(t *testing.T) {
	for keys, words := range map[string]string{
		"peers: {bern: 0123456789abcdef}": "whole key",
		"lifetime_epsilon: {haert: 5}":    `"heart"`,
		"peers: {}":                       "at least 2 beside this one",
		"min_cohort: 2":                   "at least 3",
		"max_epsilon: ":                   "is blank",
	} {
		_, err := newFolder(t, policy(keys)).Config()
		refused(t, err, words)
	}
}
