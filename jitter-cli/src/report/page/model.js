// The embedded data, and queries on it. Nothing here touches the canvas.

const data = JSON.parse(document.getElementById("data").textContent);

// As `RowKind` in timeline.rs.
const [
  SEND,
  RECEIVE,
  PROBE,
  COLLECTIVE,
  CANCELLED,
  MATCH_DECISION,
  COMPLETION_DECISION,
  POLL_DECISION,
] = Array(8).keys();
const ROW_FIELD_COUNT = 9;
const NONE = -1;

const clamp = (value, min, max) => Math.max(min, Math.min(max, value));
const formatNumber = (number) => number.toLocaleString("en");

/** Adds `lanes` to a run: for each rank its rows in order, and then its end. */
function decodeRun(run) {
  if (run.lanes) return run;
  run.lanes = run.ends.map(() => []);
  for (let index = 0; index < run.rows.length; index += ROW_FIELD_COUNT) {
    const [rank, kind, call, start, end, peer, tag, partnerTime, wildcard] = run.rows.slice(
      index,
      index + ROW_FIELD_COUNT,
    );
    run.lanes[rank].push({ rank, kind, call, start, end, peer, tag, partnerTime, wildcard });
  }
  run.ends.forEach((end, rank) => {
    run.lanes[rank].push(Object.assign(end, { rank, start: end.time, end: end.time }));
  });
  run.keptRowCount = run.rows.length / ROW_FIELD_COUNT;
  return run;
}

/**
 * The completion time of a row. A row that never completed is drawn where its message arrived,
 * or at its start.
 */
function getCompletionTime({ kind, start, end, partnerTime }) {
  if (end !== NONE) return end;
  return kind === SEND ? start : Math.max(start, partnerTime + 1);
}

/** The row of `rank` that starts or ends nearest to `time`. */
function findNearestRow(run, rank, time) {
  const getDistance = (row) =>
    Math.min(Math.abs(row.start - time), Math.abs(getCompletionTime(row) - time));
  return run.lanes[rank]?.reduce((best, row) =>
    getDistance(row) < getDistance(best) ? row : best,
  );
}

/** The time intervals whose rows the page omits. */
function listGaps(run) {
  return run.windows.slice(1).map(([first], index) => [run.windows[index][1] + 0.5, first - 0.5]);
}

const isUnfinished = (end) => end.state !== "finalized";

/** The points of a race's decision and of its sends. */
function listMarkPoints(mark) {
  return mark ? [mark.position, mark.taken?.from, mark.alternative?.from].filter(Boolean) : [];
}

/** The jump targets, the most relevant first. Each has a time in each run. */
function listJumpTargets(runs) {
  const main = runs.at(-1);
  const jumpTargets = [];
  const createRowTarget = (label, row) => ({
    label,
    rank: row.rank,
    times: runs.map(() => row.start),
  });
  main.marks.forEach((mark, race) => {
    if (!mark) return;
    const times = runs.map((run) => (run.marks[race] ?? mark).position[1]);
    const timeOffsets = runs.flatMap((run, index) =>
      listMarkPoints(run.marks[race]).map(([, time]) => time - times[index]),
    );
    const label = main.marks.length > 1 ? `Race ${race + 1}` : "The race";
    jumpTargets.push({
      label,
      race,
      rank: mark.position[0],
      times,
      timeOffsets,
      isApproximate: !mark.isExact,
    });
  });
  const blocked = main.ends.filter((end) => isUnfinished(end) && end.call !== null);
  const waiting = blocked.filter((end) => end.envelope || end.state === "aborted");
  const first = (waiting.length ? waiting : blocked).sort((a, b) => a.time - b.time)[0];
  if (first)
    jumpTargets.push(createRowTarget(first.state === "aborted" ? "Abort" : "Blocked", first));
  if (!jumpTargets.length) {
    const isExplained = main.lanes.flat().find((row) => data.calls[row.call]?.isExplained);
    if (isExplained) jumpTargets.push(createRowTarget("First named call", isExplained));
  }
  jumpTargets.push({ label: "Start", times: runs.map(() => 0) });
  jumpTargets.push({ label: "End", times: runs.map((run) => run.length) });
  return jumpTargets;
}

/** The ranks that race, or that wait for a message or are waited for. */
function listInvolvedRanks(runs) {
  const racing = runs.flatMap((run) => run.marks.flatMap(listMarkPoints)).map(([rank]) => rank);
  const waiting = runs
    .at(-1)
    .ends.filter((end) => end.envelope)
    .flatMap((end) => [end.rank, end.peer ?? end.rank]);
  return [...new Set([...racing, ...waiting])].sort((a, b) => a - b);
}

/** Describes a row in one sentence. */
function describeRow(row) {
  const name = data.calls[row.call]?.name;
  if (row.state) {
    if (!isUnfinished(row)) return "got through MPI_Finalize.";
    if (!name) return "had not finished, and was in no call that waits for another rank.";
    return `${row.state} in ${name}${row.envelope}.`;
  }
  const peer = row.peer === NONE ? "any rank" : `rank ${row.peer}`;
  const tag = row.tag === NONE ? "any tag" : `tag ${row.tag}`;
  const source = ` from ${peer}${row.wildcard && row.peer !== NONE ? " (by wildcard)" : ""}, ${tag}`;
  const details = {
    [SEND]: ` to ${peer}, ${tag}${row.partnerTime === NONE ? "; no receive of it completed" : ""}`,
    [RECEIVE]: source,
    [PROBE]: source,
    [COLLECTIVE]: "",
    [CANCELLED]: ", cancelled or refused",
    [MATCH_DECISION]: ` took ${peer}’s message`,
    [COMPLETION_DECISION]: ` reported request ${row.peer}`,
    [POLL_DECISION]: " succeeded",
  }[row.kind];
  const end =
    row.end === NONE
      ? ", never seen to complete"
      : row.end > row.start
        ? ` to ${formatNumber(row.end)}`
        : "";
  return `${name}${details}. Time ${formatNumber(row.start)}${end}.`;
}
