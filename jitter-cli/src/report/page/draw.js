// Paints one pane: ranks are columns, and logical time runs downwards.

/** The height of the rank axis. */
const HEADER_HEIGHT = 26;
/** The width of the time axis. */
const GUTTER = 48;
const OVERVIEW_WIDTH = 16;
/** The space beside the outermost ranks. */
const LANE_MARGIN = 10;
/** Beyond this many visible rows, only a sample is painted, which keeps panning smooth. */
const MAX_PAINTED_ROWS = 4000;
const FONT = "11px system-ui, sans-serif";

function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const names = [
    "page",
    "card",
    "text",
    "muted",
    "rule",
    "bar",
    "message",
    "collective",
    "passing-color",
    "failing-color",
    "blocked",
  ];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/** The smallest of 1, 2, 5, 10, 20… that is at least `min`. */
function getTickStep(min) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, min)));
  return [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= min);
}

class Painter {
  constructor(pane) {
    Object.assign(this, { pane, run: pane.run, view: pane.view, colors: readPalette() });
    const { canvas, width, height } = pane;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.context, { font: FONT, textBaseline: "middle" });
    [this.firstTime, this.lastTime] = [pane.getTimeAt(HEADER_HEIGHT), pane.getTimeAt(height)];
  }

  paint() {
    const { pane, run, view } = this;
    this.lanes = view.ranks.filter(
      (rank) => run.lanes[rank] && pane.x(rank) > 0 && pane.x(rank) < pane.width,
    );
    for (const rank of this.lanes)
      this.drawLine([rank, Math.max(0, this.firstTime)], [rank, run.ends[rank].time], "rule", 1.5);
    listGaps(run).forEach((gap) => this.drawGap(gap));
    this.drawRows();
    this.lanes.forEach((rank) => this.drawRankEnd(run.ends[rank]));
    run.marks.forEach((mark, race) => mark && this.drawRaceMark(mark, race));
    const row = pane.selected;
    if (row) this.drawCircle([row.rank, getCompletionTime(row)], 11, "text", null);
    this.drawAxes();
    this.drawOverview();
  }

  toPixels([rank, time]) {
    return [this.pane.x(rank), this.pane.y(time)];
  }

  fillRect(x, y, width, height, color, alpha = 1) {
    Object.assign(this.context, { fillStyle: this.colors[color], globalAlpha: alpha });
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  drawText(label, x, y, color, textAlign = "left", maxWidth = undefined) {
    Object.assign(this.context, { fillStyle: this.colors[color], textAlign });
    this.context.fillText(label, x, y, maxWidth);
  }

  drawLine(from, to, color, lineWidth, { dash = [], arrowSize = 0 } = {}) {
    const { context } = this;
    const [[x0, y0], [x1, y1]] = [this.toPixels(from), this.toPixels(to)];
    // Clip to the pane, since dashing a line of a million pixels takes seconds.
    const clipPoint = (x, y) => {
      const clampedY = clamp(y, -20, this.pane.height + 20);
      return [
        clampedY === y || y0 === y1 ? x : x0 + ((x1 - x0) * (clampedY - y0)) / (y1 - y0),
        clampedY,
      ];
    };
    Object.assign(context, {
      strokeStyle: this.colors[color],
      fillStyle: this.colors[color],
      lineWidth,
    });
    context.setLineDash(dash);
    context.beginPath();
    context.moveTo(...clipPoint(x0, y0));
    context.lineTo(...clipPoint(x1, y1));
    context.stroke();
    context.setLineDash([]);
    if (!arrowSize) return;
    const angle = Math.atan2(y1 - y0, x1 - x0);
    const getArrowCorner = (length, angleOffset) => [
      x1 - length * Math.cos(angle + angleOffset),
      y1 - length * Math.sin(angle + angleOffset),
    ];
    context.beginPath();
    [
      getArrowCorner(2, 0),
      getArrowCorner(arrowSize + 3, 0.33),
      getArrowCorner(arrowSize + 3, -0.33),
    ].forEach((corner) => context.lineTo(...corner));
    context.fill();
  }

  drawCircle(point, radius, color, fill = color) {
    const { context } = this;
    Object.assign(context, { strokeStyle: this.colors[color], lineWidth: 1.4 });
    context.beginPath();
    context.arc(...this.toPixels(point), radius, 0, 2 * Math.PI);
    if (fill) {
      context.fillStyle = this.colors[fill];
      context.fill();
    }
    context.stroke();
  }

  drawGap([from, to]) {
    const [top, bottom] = [Math.max(from, this.firstTime), Math.min(to, this.lastTime)].map(
      (time) => this.pane.y(time),
    );
    if (bottom <= top) return;
    this.fillRect(0, top, this.pane.width, bottom - top, "rule", 0.6);
    const label = `Left out: calls from time ${formatNumber(Math.ceil(from))} to ${formatNumber(Math.floor(to))}`;
    if (bottom - top > 16)
      this.drawText(label, this.pane.width / 2, (top + bottom) / 2, "muted", "center");
  }

  drawRows() {
    const { view, run, pane, context } = this;
    const isVisible = (row) => {
      const partnerTime = row.partnerTime === NONE ? row.start : row.partnerTime;
      return (
        !row.state &&
        Math.min(row.start, partnerTime) <= this.lastTime &&
        Math.max(row.start, row.end, partnerTime) >= this.firstTime
      );
    };
    const visibleRows = view.ranks.flatMap((rank) => run.lanes[rank]?.filter(isVisible) ?? []);
    const stride = Math.ceil(visibleRows.length / MAX_PAINTED_ROWS);
    const rows = visibleRows.filter((_, index) => index % stride === 0);
    const hasDetail = view.tick >= 3 && view.laneWidth >= 14;
    pane.updateCaption(stride);

    rows.forEach((row) => this.drawDuration(row));
    // Dense arrows are translucent, so that the race stands out.
    context.globalAlpha = clamp(14 / Math.sqrt(rows.length), 0.3, 1);
    const lastCollectivePoints = new Map();
    for (const row of rows) {
      const { rank, kind, start, end, peer, partnerTime } = row;
      const arrowSize = hasDetail ? 6 : 0;
      if (kind === SEND && partnerTime !== NONE)
        this.drawLine([rank, start], [peer, partnerTime], "message", 1, { arrowSize });
      if (kind === SEND && partnerTime === NONE)
        this.drawLine([rank, start], [peer, start + 1], "message", 1, { dash: [2, 4] });
      if ((kind === RECEIVE || kind === PROBE) && partnerTime !== NONE && end !== NONE) {
        // A receive whose send is on the page has its arrow already.
        const hasArrow =
          kind === RECEIVE &&
          run.windows.some(([from, to]) => from <= partnerTime && partnerTime <= to);
        if (!hasArrow)
          this.drawLine([peer, partnerTime], [rank, end], "message", 1, {
            arrowSize,
            dash: kind === PROBE ? [5, 3] : [],
          });
      }
      if (kind === COLLECTIVE && end !== NONE) {
        if (lastCollectivePoints.has(peer))
          this.drawLine(lastCollectivePoints.get(peer), [rank, end], "collective", 2);
        lastCollectivePoints.set(peer, [rank, end]);
      }
    }
    context.globalAlpha = 1;
    rows.forEach((row) => this.drawRow(row, hasDetail));
  }

  /** The time from a call's start to its completion. */
  drawDuration(row) {
    const { rank, kind, start } = row;
    const top = Math.max(this.pane.y(start), 0);
    const bottom = Math.min(this.pane.y(getCompletionTime(row)), this.pane.height);
    const width = this.view.laneWidth >= 14 ? 4 : 2;
    this.fillRect(
      this.pane.x(rank) - width / 2,
      top,
      width,
      Math.max(bottom - top, 1),
      kind === COLLECTIVE ? "collective" : "bar",
    );
  }

  drawRow(row, hasDetail) {
    const { rank, kind, start } = row;
    const { name, stack, isExplained } = data.calls[row.call];
    const color = kind === COLLECTIVE ? "collective" : "muted";
    const [x, y] = this.toPixels([rank, start]);
    if (hasDetail)
      this.drawCircle(
        [rank, kind === SEND ? start : getCompletionTime(row)],
        row.wildcard ? 3.5 : 2,
        color,
        row.wildcard ? "card" : color,
      );
    if (this.view.tick < 7 || this.view.laneWidth < 64) return;
    const line = stack[0]?.location.match(/:\d+$/)?.[0] ?? "";
    const pick = kind === MATCH_DECISION ? ` ← ${row.peer}` : "";
    const label = `${name.replace(/^MPI_/, "")}${line}${pick}`;
    const maxWidth = this.view.laneWidth / 2 + LANE_MARGIN - 10;
    // All of the first rank's arrows come from the right.
    const isLabelOnLeft = this.view.laneWidth >= 110 && rank === this.view.ranks[0];
    if (isLabelOnLeft)
      this.drawText(label, x - 8, y, isExplained ? "text" : "muted", "right", maxWidth);
    else
      this.drawText(
        label,
        x + 8,
        y,
        isExplained ? "text" : "muted",
        "left",
        rank === this.view.ranks.at(-1) ? maxWidth : this.view.laneWidth - 14,
      );
  }

  drawRankEnd(end) {
    const point = [end.rank, end.time];
    const [x, y] = this.toPixels(point);
    const half = clamp(this.view.laneWidth / 2 - 1, 2, 6);
    if (!isUnfinished(end)) return this.fillRect(x - half, y - 1, 2 * half, 2, "muted");
    const peerEnd = this.run.ends[end.peer];
    if (peerEnd)
      this.drawLine(point, [peerEnd.rank, peerEnd.time], "blocked", 1.5, {
        dash: [4, 3],
        arrowSize: 9,
      });
    this.fillRect(x - half, y - half, 2 * half, 2 * half, "blocked");
    const name = data.calls[end.call]?.name.replace(/^MPI_/, "");
    const label = name ? `${end.state} in ${name}` : end.state;
    if (this.view.laneWidth >= 64)
      this.drawText(label, x, y + 16, "blocked", "center", this.view.laneWidth - 6);
  }

  drawRaceMark({ position, taken, alternative }, race) {
    const [own, other] = this.run.passing
      ? ["passing-color", "failing-color"]
      : ["failing-color", "passing-color"];
    const isCurrent = race === this.view.race;
    if (isCurrent) this.fillRect(0, this.pane.y(position[1]) - 9, this.pane.width, 18, own, 0.1);
    if (alternative && isCurrent) {
      const to = alternative.to ?? [
        position[0],
        Math.max(this.run.ends[position[0]].time, alternative.from[1] + 1),
      ];
      this.drawLine(alternative.from, to, other, 2, {
        dash: [6, 4],
        arrowSize: alternative.to ? 9 : 0,
      });
      this.drawCircle(alternative.from, 3, other);
    }
    if (taken) {
      this.drawLine(taken.from, position, own, isCurrent ? 3 : 1.5, { arrowSize: 12 });
      this.drawCircle(taken.from, 3, own);
    }
    this.drawCircle(position, 5, own);
  }

  drawAxes() {
    const { pane, view } = this;
    this.fillRect(0, 0, GUTTER, pane.height, "card");
    const step = getTickStep(44 / view.tick);
    const compactFormat = new Intl.NumberFormat("en", {
      notation: "compact",
      maximumSignificantDigits: 4,
    });
    for (
      let time = Math.max(0, Math.ceil(this.firstTime / step) * step);
      time <= this.lastTime;
      time += step
    ) {
      this.drawText(
        step >= 10000 ? compactFormat.format(time) : String(time),
        GUTTER - 6,
        pane.y(time),
        "muted",
        "right",
        GUTTER - 8,
      );
    }
    this.fillRect(0, 0, pane.width, HEADER_HEIGHT, "page");
    const cornerLabel = view.laneWidth >= 64 ? "time" : "rank";
    this.drawText(cornerLabel, GUTTER - 6, HEADER_HEIGHT / 2, "muted", "right");
    const labelStep = getTickStep(26 / view.laneWidth);
    for (const rank of this.lanes.filter(
      (rank) => view.columns.get(rank) % labelStep === 0 && pane.x(rank) > GUTTER,
    )) {
      this.drawText(
        view.laneWidth >= 64 ? `rank ${rank}` : rank,
        pane.x(rank),
        HEADER_HEIGHT / 2,
        "text",
        "center",
      );
    }
  }

  /** The whole run: its row density, omitted intervals, races and the visible range. */
  drawOverview() {
    const { pane, run } = this;
    const [left, height] = [pane.width - OVERVIEW_WIDTH, pane.height - HEADER_HEIGHT];
    const y = (time) => HEADER_HEIGHT + clamp(time / run.length, 0, 1) * height;
    this.fillRect(left, HEADER_HEIGHT, OVERVIEW_WIDTH, height, "page");
    const maxRowCount = Math.max(1, ...run.bins);
    const binHeight = height / run.bins.length;
    run.bins.forEach((rowCount, index) =>
      this.fillRect(
        left + 2,
        HEADER_HEIGHT + index * binHeight,
        ((OVERVIEW_WIDTH - 4) * rowCount) / maxRowCount,
        binHeight,
        "message",
        0.5,
      ),
    );
    listGaps(run).forEach(([from, to]) =>
      this.fillRect(left, y(from), OVERVIEW_WIDTH, y(to) - y(from), "page", 0.75),
    );
    this.fillRect(left, y(this.firstTime) - 2, 2, y(this.lastTime) - y(this.firstTime) + 4, "text");
    run.ends
      .filter(isUnfinished)
      .forEach((end) => this.fillRect(left + 2, y(end.time) - 3, OVERVIEW_WIDTH, 3, "blocked"));
    run.marks.forEach(
      (mark) =>
        mark &&
        this.fillRect(
          left + 2,
          y(mark.position[1]) - 1.5,
          OVERVIEW_WIDTH,
          3,
          run.passing ? "passing-color" : "failing-color",
        ),
    );
  }
}
