// The viewport. The panes pan and zoom together, each from its own time of the current jump target,
// so that a race lies at the same height in both.

const getElement = (id) => document.getElementById(id);
const MAX_TICK_HEIGHT = 40;
const READABLE_TICK_HEIGHT = 12;
const MIN_LANE_WIDTH = 6;

/** An element whose string children stay text. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** One run's diagram. */
class Pane {
  constructor(view, run, paneIndex) {
    Object.assign(this, { view, run, paneIndex, selected: null });
    this.figure = getElement("pane").content.firstElementChild.cloneNode(true);
    if (view.runs.length > 1) this.figure.className = run.passing ? "passing" : "failing";
    this.canvas = this.figure.querySelector("canvas");
    this.canvas.ariaLabel = `${run.name}: message diagram. Arrows pan; j, k, h and l select calls.`;
  }

  updateSize() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get origin() {
    return this.view.origins[this.paneIndex];
  }

  /** NaN for a rank that is hidden, which a canvas draws nothing for. */
  x(rank) {
    return (
      GUTTER +
      LANE_MARGIN +
      (this.view.columns.get(rank) + 0.5 - this.view.left) * this.view.laneWidth
    );
  }

  y(time) {
    return HEADER_HEIGHT + (time - this.origin - this.view.top) * this.view.tick;
  }

  getRankAt(x) {
    return this.view.ranks[
      Math.floor((x - GUTTER - LANE_MARGIN) / this.view.laneWidth + this.view.left)
    ];
  }

  getTimeAt(y) {
    return (y - HEADER_HEIGHT) / this.view.tick + this.view.top + this.origin;
  }

  updateCaption(stride) {
    const { name, keptRowCount, total, marks } = this.run;
    const mark = marks[this.view.race];
    this.figure.querySelector("h3").textContent = mark
      ? `${name}: rank ${mark.position[0]} ${mark.text}`
      : name;
    const calls = `${keptRowCount < total ? `${formatNumber(keptRowCount)} of ` : ""}${formatNumber(total)} call${total === 1 ? "" : "s"}`;
    this.figure.querySelector(".note").textContent =
      stride > 1 ? `1 call in ${stride} drawn` : calls;
  }
}

/**
 * One job's panes. `top` is in time from the origins, `left` in columns, `tick` and `laneWidth`
 * in pixels.
 */
class View {
  constructor(diagram) {
    this.runs = diagram.runs.map(decodeRun);
    this.jumpTargets = listJumpTargets(this.runs);
    this.panes = this.runs.map((run, paneIndex) => new Pane(this, run, paneIndex));
    this.main = this.panes.at(-1);
    getElement("panes").replaceChildren(...this.panes.map((pane) => pane.figure));
    this.maxRunLength = Math.max(...this.runs.map((run) => run.length));
    this.race = 0;
    this.setVisibleRanks(false);
  }

  get contentWidth() {
    return this.main.width - GUTTER - OVERVIEW_WIDTH - 2 * LANE_MARGIN;
  }

  get plotHeight() {
    return this.main.height - HEADER_HEIGHT;
  }

  /** The tick at which the whole run fits, with space for labels below it. */
  get fitTickHeight() {
    return Math.min(MAX_TICK_HEIGHT, (this.plotHeight - 64) / this.maxRunLength);
  }

  setVisibleRanks(isFiltered) {
    const rankCount = Math.max(...this.runs.map((run) => run.ends.length));
    this.ranks = isFiltered ? listInvolvedRanks(this.runs) : [...Array(rankCount).keys()];
    this.columns = new Map(this.ranks.map((rank, column) => [rank, column]));
    this.left = 0;
    this.resize();
  }

  resize() {
    this.panes.forEach((pane) => pane.updateSize());
    this.laneWidth = Math.max(MIN_LANE_WIDTH, this.contentWidth / this.ranks.length);
  }

  zoomToFit() {
    Object.assign(this, { origins: this.runs.map(() => 0), tick: this.fitTickHeight });
    this.top = -14 / this.tick;
  }

  jumpTo(jumpTarget) {
    this.jumpTarget = jumpTarget;
    this.race = jumpTarget.race ?? this.race;
    if (this.fitTickHeight >= READABLE_TICK_HEIGHT) {
      this.zoomToFit();
    } else {
      const [from, to] = [
        Math.min(0, ...(jumpTarget.timeOffsets ?? [])),
        Math.max(0, ...(jumpTarget.timeOffsets ?? [])),
      ];
      this.origins = jumpTarget.times;
      this.tick = clamp((0.6 * this.plotHeight) / (to - from), 1, READABLE_TICK_HEIGHT);
      const half = this.plotHeight / this.tick / 2;
      this.top = clamp((from + to) / 2, -0.6 * half, 0.6 * half) - half;
    }
    const row =
      jumpTarget.rank === undefined
        ? null
        : findNearestRow(this.main.run, jumpTarget.rank, jumpTarget.times.at(-1));
    this.selectRow(this.main, jumpTarget.isApproximate ? null : row);
    if (jumpTarget.isApproximate)
      getElement("detail").firstChild.prepend(
        "The trace counts these polls but does not place them, so the mark is approximate. ",
      );
    if (row) this.scrollIntoView(this.main, row.rank, jumpTarget.times.at(-1));
  }

  pan(deltaX, deltaY) {
    this.left += deltaX / this.laneWidth;
    this.top += deltaY / this.tick;
  }

  /** Zooms time, and keeps the time at height `y` fixed. */
  zoom(factor, y = HEADER_HEIGHT + this.plotHeight / 2) {
    const tick = clamp(this.tick * factor, this.fitTickHeight / 1.5, MAX_TICK_HEIGHT);
    this.top += (y - HEADER_HEIGHT) / this.tick - (y - HEADER_HEIGHT) / tick;
    this.tick = tick;
  }

  scaleLanes(factor) {
    const fitLaneWidth = this.contentWidth / this.ranks.length;
    const laneWidth = clamp(this.laneWidth * factor, fitLaneWidth, Math.max(fitLaneWidth, 200));
    const row = this.panes.find((pane) => pane.selected)?.selected;
    const anchorColumn =
      (this.columns.get(row?.rank) ?? this.left + this.contentWidth / this.laneWidth / 2) + 0.5;
    this.left = anchorColumn - ((anchorColumn - this.left) * this.laneWidth) / laneWidth;
    this.laneWidth = laneWidth;
  }

  centerOnTime(pane, time) {
    this.top = time - pane.origin - this.plotHeight / this.tick / 2;
  }

  /** Pans only if the point is not visible. */
  scrollIntoView(pane, rank, time) {
    const [x, y] = [pane.x(rank), pane.y(time)];
    if (y < HEADER_HEIGHT + 8 || y > pane.height - 8) this.centerOnTime(pane, time);
    if (x < GUTTER || x > pane.width - OVERVIEW_WIDTH)
      this.left = this.columns.get(rank) - this.contentWidth / this.laneWidth / 2;
  }

  selectRow(selectedPane, row) {
    this.panes.forEach((pane) => (pane.selected = pane === selectedPane ? row : null));
    if (!row)
      return getElement("detail").replaceChildren(
        createElement("p", { className: "note" }, "Select a call to see its stack."),
      );
    const call = data.calls[row.call];
    const frames = (call?.stack ?? []).map(({ location, function: functionName, source }, depth) =>
      createElement(
        "tr",
        { className: depth ? "caller" : "call" },
        createElement("th", {}, depth ? "called from" : call.name),
        ...[location, functionName, source].map((label) => createElement("td", {}, label)),
      ),
    );
    getElement("detail").replaceChildren(
      createElement(
        "p",
        {},
        createElement("b", {}, `${selectedPane.run.name}, rank ${row.rank}: `),
        describeRow(row),
      ),
      createElement("table", { className: "stack" }, ...frames),
    );
  }

  paint() {
    const span = this.plotHeight / this.tick;
    const earliest = -Math.max(...this.origins) - 14 / this.tick;
    const latest =
      Math.max(...this.panes.map((pane) => pane.run.length - pane.origin)) - span + 50 / this.tick;
    this.top = clamp(this.top, earliest, latest);
    this.left = clamp(this.left, 0, this.ranks.length - this.contentWidth / this.laneWidth);
    this.panes.forEach((pane) => new Painter(pane).paint());
    [...getElement("stops").children].forEach(
      (button, index) => (button.ariaCurrent = this.jumpTargets[index] === this.jumpTarget),
    );
  }
}
