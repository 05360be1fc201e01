// One job: where it stands, and its sections.
import { act, ask, h, live, state } from "./dom.js";
import { bytes, count, duration, isUnderWay, moment, progress, sentence } from "./format.js";
import { call, jobPath } from "./api.js";
import { headline, resultsSection } from "./results.js";
import { progressBar, timeLeft } from "./jobs.js";
import { curvesSection } from "./curves.js";
import { lineageSection } from "./lineage.js";
import { table } from "./table.js";
import { timelineSection } from "./timeline.js";

const kinds = { valuation: "A valuation of its sites", stats: "Statistics of its sites", custom: "A custom job" };

const endings = { converged: "It has converged.", target: "It has met its target.", patience: "It has stopped improving.", time: "Its time was up.", privacy: "Its privacy budget was spent." };

function describe(job, start, summary) {
  const label = start?.schema?.rules?.label;
  const what = start ? sentence(`${start.model}${label ? `, predicting “${label}”` : ""}`) : kinds[job.kind] && sentence(kinds[job.kind]);
  const protection = start && (start.privacy ? `Privacy: ${start.privacy}.` : "Rows stay at their sites; updates are not masked or noised.");
  const kept = summary?.best_round && `The model of round ${count(summary.best_round)} was kept, so its scores are not those at the curves' end.`;
  return [what, protection, endings[summary?.stopped], kept].filter(Boolean).join(" ");
}

function actions({ job, relation, model }) {
  const cancel = () => act(async () => {
    if (await ask(`Cancel ${job.id}? It cannot be taken up again, and leaves no model.`, "Cancel the job")) await call("JobService/CancelJob", { jobId: job.id });
  });
  const download = (path, name, text) => h("a.button", { href: `${jobPath(job.id)}/${path}`, download: name, "data-key": path }, text);
  const isTraining = job.kind === "training";
  return h("div.controls",
    model && isTraining && relation === "owner" && download("report", `${job.id}.html`, "Download the report"),
    model && download(`blobs/${model.sha256}`, isTraining ? `${job.id}.safetensors` : job.id, `Download the model (${bytes(Number(model.size ?? 0))})`),
    relation === "owner" && (isUnderWay(job) || job.state === "failed") && h("button.danger", { onclick: cancel, "data-key": "cancel" }, "Cancel the job"));
}

function heading(overview, description, scores, sites, valuedJob) {
  const { job } = overview;
  const fact = (name, value) => value != null && value !== false && h("div", h("dt", name), h("dd", value));
  return [
    h("h1", job.name || job.id),
    h("p.muted", `${job.id}, submitted by ${job.owner} on ${moment(job.created)}`),
    description !== "" && h("p", description),
    valuedJob && h("p", "It values ", h("a", { href: `#/jobs/${encodeURIComponent(valuedJob)}` }, valuedJob), ", whose lineage has any rewards."),
    h("dl.facts",
      fact("State", state(job.state)),
      fact("Progress", progress(job)),
      fact("Time left", timeLeft(overview)),
      fact("Took", job.ended && duration((new Date(job.ended) - new Date(job.created)) / 1000)),
      fact("Sites", sites),
      scores.map(([name, value]) => fact(name, value))),
    progressBar(job),
    job.reason && h(job.state === "failed" ? "p.notice.bad" : "p.notice", sentence(job.reason)),
    overview.heldUpBy && h("p.notice", `It is waiting for ${overview.heldUpBy}, for longer than usual.`),
    overview.modelWasDeleted && h("p.notice", "Its model was deleted, and its results with it. The ledger keeps the model's hash."),
    job.state === "failed" && overview.relation !== "owner" && h("p", `Its owner, ${job.owner}, can see why it has failed. A site's own reasons are in its log.`),
    job.state === "failed" && overview.relation === "owner" && h("p", "Once the cause is mended, ", h("code", `consort job resume ${job.id}`), " takes it up again."),
    overview.relation !== "owner" && h("p.muted", `As a ${overview.relation} of this job, you see only its progress and your own part.`),
    actions(overview),
  ];
}

// membersSection lists those whom the job waits for, and those who take no part.
function membersSection() {
  const [list, showList] = table("Sites that hold the job up", { first: 8, text: (member) => member.site });
  const title = h("h2");
  const element = h("section", { hidden: true }, title, list);
  const isBrief = (member) => /working on a task for [0-4]s$/.test(member.reason ?? "");
  return [element, (job) => {
    const members = (job.members ?? []).filter((member) => (member.awaited ? !isBrief(member) : member.state !== "joined"));
    const awaited = isUnderWay(job) ? members.filter((member) => member.awaited) : [];
    element.hidden = members.length === 0;
    title.textContent = awaited.length > 0 ? "Whom it waits for" : "Who takes no part";
    showList([
      ["Site", (member) => member.site],
      ["Answer", (member) => member.state],
      isUnderWay(job) && ["Now", (member) => state(member.online ? "online" : "offline")],
      ["Why", (member) => (member.reason ? sentence(member.reason) : null)],
    ], [...awaited, ...members.filter((member) => !awaited.includes(member))]);
  }];
}

export function jobPage(id) {
  const [top, showTop] = live("div", heading);
  const [members, showMembers] = membersSection();
  const [warnings, showWarnings] = live("section", (lines) => lines.length > 0 && [h("h2", "Warnings"), lines.map((line) => h("p.notice", sentence(line)))]);
  const [file, showFile] = live("section", (yaml) => yaml && [h("h2", "Job file"), h("details", h("summary", "Show it, with every default filled in"), h("pre", yaml))]);
  const [results, showResults] = resultsSection();
  const [curves, timeline, lineage] = [curvesSection(id), timelineSection(id), lineageSection(id)];
  const page = { title: id, element: h("div", top, members, curves.element, results, timeline.element, warnings, lineage.element, file), refresh };
  let details = null;

  async function refresh() {
    const response = await call("DashboardService/GetOverview", { id, withDetails: !details });
    const { job, relation } = response.overview;
    const stage = `${job.state} ${job.round > 0} ${response.overview.modelWasDeleted}`;
    if (details && details.stage !== stage) {
      details = null;
      return refresh();
    }
    if (!details) {
      details = { stage, valuedJob: response.valuedJob, start: JSON.parse(response.startJson ?? "null"), summary: JSON.parse(response.summaryJson ?? "null") };
      showResults(job, details.start, details.summary);
      showFile(response.jobYaml);
    }
    page.title = job.name || id;
    const joined = job.members?.filter((member) => member.state === "joined").length ?? 0;
    const sites = job.members && (joined === job.members.length ? count(joined) : `${count(joined)} of ${count(job.members.length)}`);
    const scores = job.kind === "training" ? headline(details.summary) : [];
    showTop({ ...response.overview, job: { ...job, members: null } }, describe(job, details.start, details.summary), scores, sites, details.valuedJob);
    showMembers(job);
    showWarnings(response.warnings ?? []);
    const [, , isChecking] = await Promise.all([
      relation === "owner" && job.kind === "training" && curves.refresh(job),
      ["owner", "member"].includes(relation) && job.kind !== "custom" && timeline.refresh(job),
      lineage.refresh(relation === "owner"),
    ]);
    return isChecking ? 1 : isUnderWay(job) ? 2 : 10;
  }
  return page;
}
