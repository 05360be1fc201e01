package coordinator_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/remote"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/wire"
)

// doneByTwo returns a job that east and west have finished.
func (f *federation) doneByTwo() (id string, west *scripted) {
	east, west := f.scripted("east"), f.scripted("west")
	id = f.submit(f.admin, eastAndWest)
	east.join(id)
	west.join(id)
	f.workTogether(id, func(*scripted, *wire.Task, []byte) {}, east, west)
	f.wantEnd(id, wire.Done)
	return id, west
}

func (f *federation) overview(client *remote.Client, id string) *wire.GetOverviewResponse {
	return must(client.Dashboard.GetOverview(f.ctx, &wire.GetOverviewRequest{Id: id, WithDetails: true}))
}

func (f *federation) checkedLineage(client *remote.Client, id string) (lineage *wire.GetLineageResponse) {
	f.waitFor("the ledger's check", func() bool {
		lineage = must(client.Dashboard.GetLineage(f.ctx, &wire.GetLineageRequest{Id: id}))
		return lineage.State != "checking"
	})
	return lineage
}

func TestDashboardShowsAMemberOnlyItsOwnPart(t *testing.T) {
	f := newFederation(t)
	id, west := f.doneByTwo()
	var whole, own run.Summary
	f.ok(json.Unmarshal([]byte(f.overview(f.admin, id).SummaryJson), &whole))
	f.ok(json.Unmarshal([]byte(f.overview(west.Client, id).SummaryJson), &own))
	if !slices.Equal(slices.Collect(maps.Keys(own.Sites)), []string{"west"}) || own.Validation != nil || !cmp.Equal(own.Sites["west"], whole.Sites["west"]) {
		t.Errorf("west is shown %+v", own)
	}
	overview := f.overview(west.Client, id)
	overview.JobYaml = "" // which west has approved
	timeline := must(west.Dashboard.GetTimeline(f.ctx, &wire.GetTimelineRequest{Id: id}))
	listed := must(west.Dashboard.ListOverviews(f.ctx, &wire.ListOverviewsRequest{}))
	for _, shown := range []string{overview.String(), timeline.String(), listed.String(), f.checkedLineage(west.Client, id).String()} {
		if shown == "" || strings.Contains(shown, "east") {
			t.Errorf("west is shown %q", shown)
		}
	}

	reader := f.account("rita", identity.User)
	f.ok(failure(f.admin.Jobs.SetReader(f.ctx, &wire.SetReaderRequest{JobId: id, Account: "rita", MayRead: true})))
	if shown := f.overview(reader, id); shown.Overview.Model == nil || shown.JobYaml+shown.SummaryJson+shown.StartJson != "" || shown.Overview.Job.Members != nil {
		t.Errorf("a reader is shown %v", shown)
	}
}

func TestCurvesEndAtTheSummarysScores(t *testing.T) {
	f := newFederation(t)
	id, _ := f.doneByTwo()
	var summary run.Summary
	f.ok(json.Unmarshal([]byte(f.overview(f.admin, id).SummaryJson), &summary))
	for asked, metric := range map[string]string{"": "auc", "log_loss": "log_loss", "unknown": "auc"} {
		curves := must(f.admin.Dashboard.GetCurves(f.ctx, &wire.GetCurvesRequest{Id: id, Metric: asked})).Curves
		c := curves[slices.IndexFunc(curves, func(c *wire.Curve) bool { return c.Group == "validation" })]
		if c.Name != metric || !slices.Equal(c.Rounds, []float64{1, 2, 3}) || c.Values[2] != summary.Validation.Values[metric] {
			t.Errorf("for %q: %v", asked, c)
		}
		f.restart()
	}
}

func TestTimelineCountsEachSitesTasks(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	west := f.scripted("west")
	id := f.submit(f.admin, eastAndWest, "members.quorum=0.5")
	west.join(id)
	west.fail(west.workUntilTraining(id, 2), "out of paper")
	west.workToEnd(id)
	f.wantEnd(id, wire.Done)
	timeline := must(f.admin.Dashboard.GetTimeline(f.ctx, &wire.GetTimelineRequest{Id: id})).Timeline
	got := map[string][2]int32{}
	for _, site := range timeline.Sites {
		got[site.Site] = [2]int32{site.Trained, site.Failed}
	}
	if diff := cmp.Diff(map[string][2]int32{"east": {3, 0}, "west": {2, 1}}, got); diff != "" {
		t.Error(diff)
	}
	if len(timeline.Troubles) != 1 || timeline.Troubles[0].Round != 2 {
		t.Errorf("the troubles are %v", timeline.Troubles)
	}
	for _, span := range timeline.Spans {
		if isTheFailure := span.Site == "west" && span.Round == 2 && span.Trains; isTheFailure != (span.Outcome == "failed") || span.Ended < span.Began {
			t.Errorf("a span is %v", span)
		}
	}
}

func TestLineageAddsUpTheCreditsThatStand(t *testing.T) {
	f := newFederation(t)
	id, _ := f.doneByTwo()
	for _, credit := range []*wire.Credit{{Kind: ledger.Reward, Amount: 5}, {Kind: ledger.Reward, Amount: 7}, {Kind: ledger.Contribution, Amount: 0.25}} {
		credit.Member = "west"
		f.ok(failure(f.admin.Ledgers.AddCredits(f.ctx, &wire.AddCreditsRequest{JobId: id, Credits: []*wire.Credit{credit}})))
	}
	lineage := f.checkedLineage(f.admin, id)
	want := []*wire.LineageTotal{{Member: "east", Updates: 3}, {Member: "west", Updates: 3, Reward: new(7.0), Contribution: new(0.25)}}
	if diff := cmp.Diff(want, lineage.Totals, protocmp.Transform()); diff != "" || lineage.State != "verified" || lineage.Checked != lineage.Entries {
		t.Errorf("%s, %d of %d: %s", lineage.State, lineage.Checked, lineage.Entries, diff)
	}
}

func TestForecastTakesTheFirstStopRuleOrNamesTheStraggler(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	west := f.scripted("west")
	for _, rule := range []string{"stop.time=1h", "stop.updates=20"} {
		id := f.submit(f.admin, eastAndWest, "stop.rounds=2000000000", rule)
		west.join(id)
		west.workUntilTraining(id, 3)
		if o := f.overview(f.admin, id).Overview; o.SecondsLeft <= 0 || o.SecondsLeft > 3600 {
			t.Errorf("with %s: %v", rule, o)
		}
		f.moveClock(5 * time.Minute)
		f.waitFor("east's reply", func() bool { return f.overview(f.admin, id).Overview.HeldUpBy == "west" })
		if o := f.overview(west.Client, id).Overview; o.SecondsLeft != 0 || o.HeldUpBy != "this site" {
			t.Errorf("west is shown %v", o)
		}
		f.ok(failure(f.admin.Jobs.CancelJob(f.ctx, &wire.CancelJobRequest{JobId: id})))
		for _, site := range must(f.admin.Dashboard.GetTimeline(f.ctx, &wire.GetTimelineRequest{Id: id})).Timeline.Sites {
			if site.Trained < 2 {
				t.Errorf("after cancelling: %v", site)
			}
		}
	}
}

func TestFormerMemberKeepsItsLineageAndGetsNoModel(t *testing.T) {
	f := newFederation(t)
	f.agent("east")
	west := f.scripted("west")
	id := f.submit(f.admin, eastAndWest, "members.quorum=0.5")
	west.join(id)
	west.workUntilTraining(id, 2)
	west.say(id, wire.Left, "")
	f.wantEnd(id, wire.Done)
	listed := must(west.Dashboard.ListOverviews(f.ctx, &wire.ListOverviewsRequest{})).Overviews
	shown, models := f.overview(west.Client, id), must(west.Jobs.ListModels(f.ctx, &wire.ListModelsRequest{})).Models
	if len(listed) != 1 || listed[0].Model != nil || shown.Overview.Model != nil || shown.SummaryJson != "" || models != nil {
		t.Errorf("west is shown %v, %v and %v", listed, shown, models)
	}
	if totals := f.checkedLineage(west.Client, id).Totals; len(totals) != 1 || totals[0].Updates != 1 {
		t.Errorf("its totals are %v", totals)
	}
}
