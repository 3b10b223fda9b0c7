// The newest jobs, which follow their progress for as long as the page is open.

const POLL_MS = 1000;
const JOBS_AT_ONCE = 50;

async function jobsPage(_, isCurrent) {
  const box = element("div", {});
  const pageToken = address().query.get("after") ?? "";
  let shown;
  const refresh = async () => {
    const page = await rpc("ListJobs", { pageSize: JOBS_AT_ONCE, pageToken });
    const text = JSON.stringify(page);
    if (text !== shown) fill(box, jobsParts(page));
    shown = text;
  };
  const follow = async () => {
    if (!isCurrent()) return;
    await refresh().catch((error) => (shown = fill(box, notice(error.message))));
    setTimeout(follow, POLL_MS);
  };
  await refresh();
  setTimeout(follow, POLL_MS);
  return [heading("Jobs", "Training and scoring, the newest first."), box];
}

function jobsParts({ jobs, nextPageToken }) {
  if (!jobs) return firstSteps("There is no job yet. Fitting a model makes one:", FIRST_MODEL);
  const name = ({ id, name, version }) => [
    `${name.startsWith(TABLE) ? "Score" : "Train"} `,
    version ? versionsLink(name) : bare(name),
    small(`Job ${id}`),
  ];
  const progress = ({ state, stage, progress = 0, error, version }) =>
    state === "running"
      ? [element("progress", { value: progress }), small(`${stage ?? "starting"}, ${Math.round(100 * progress)}%`)]
      : (error?.message ?? (version && `Made version ${version}`));
  const cancel = ({ id, finished }) =>
    !finished && button("Cancel", () => confirmThen(`Cancel job ${id}?`, "Cancel the job", note("Its work so far is lost."), () => rpc("CancelJob", { id })));
  return [
    list(jobs, { Job: name, State: ({ state }) => tag(state, state), Progress: progress, Queued: ({ created }) => when(created), "": cancel }),
    nextPageToken && element("p", {}, element("a", { href: changed({ after: nextPageToken }) }, "Older jobs")),
  ];
}
