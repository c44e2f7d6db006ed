// The toolbar, the mouse and the keys.

let view;
let isRepaintPending = false;

/** Wraps an event handler so that a repaint follows, at most once per frame. */
const withRepaint = (action) => (event) => {
  action(event);
  if (isRepaintPending) return;
  isRepaintPending = true;
  requestAnimationFrame(() => {
    isRepaintPending = false;
    view.paint();
  });
};

function goToRow(pane, row, time = row?.start) {
  if (!row) return;
  if (!view.columns.has(row.rank)) view.setVisibleRanks((getElement("few").checked = false));
  view.selectRow(pane, row);
  view.scrollIntoView(pane, row.rank, time);
}

function createKeyBindings(pane) {
  const { run } = pane;
  const fromSelection = (move) => () => {
    const findCenterRow = () =>
      findNearestRow(
        run,
        pane.getRankAt(GUTTER + LANE_MARGIN + 1),
        pane.getTimeAt(pane.height / 2),
      );
    goToRow(pane, pane.selected ? move(pane.selected) : findCenterRow());
  };
  const moveInRank = (offset) =>
    fromSelection((row) => run.lanes[row.rank][run.lanes[row.rank].indexOf(row) + offset]);
  const moveAcrossRanks = (offset) =>
    fromSelection((row) =>
      findNearestRow(run, view.ranks[view.columns.get(row.rank) + offset], row.start),
    );
  const followMessage = (row) => {
    if (row.state) return run.ends[row.peer];
    if (row.partnerTime === NONE) return row;
    return (
      run.lanes[row.peer].find(
        (other) => other.start === row.partnerTime || other.end === row.partnerTime,
      ) ?? row
    );
  };
  const cycleTargets = (offset) => () =>
    view.jumpTo(
      view.jumpTargets.at(
        (view.jumpTargets.indexOf(view.jumpTarget) + offset) % view.jumpTargets.length,
      ),
    );
  return {
    ArrowUp: () => view.pan(0, -48),
    ArrowDown: () => view.pan(0, 48),
    ArrowLeft: () => view.pan(-48, 0),
    ArrowRight: () => view.pan(48, 0),
    PageUp: () => view.pan(0, -0.9 * view.plotHeight),
    PageDown: () => view.pan(0, 0.9 * view.plotHeight),
    Home: () => view.jumpTo(view.jumpTargets.at(-2)),
    End: () => view.jumpTo(view.jumpTargets.at(-1)),
    "+": () => view.zoom(1.5),
    "=": () => view.zoom(1.5),
    "-": () => view.zoom(1 / 1.5),
    0: () => view.zoomToFit(),
    "]": () => view.scaleLanes(1.5),
    "[": () => view.scaleLanes(1 / 1.5),
    n: cycleTargets(1),
    p: cycleTargets(-1),
    r: () => view.jumpTo(view.jumpTargets[0]),
    j: moveInRank(1),
    k: moveInRank(-1),
    h: moveAcrossRanks(-1),
    l: moveAcrossRanks(1),
    Enter: fromSelection(followMessage),
    Escape: () => view.selectRow(pane, null),
  };
}

function attachHandlers(pane) {
  const { canvas, run } = pane;
  const keys = createKeyBindings(pane);
  canvas.onkeydown = withRepaint((event) => {
    // Ctrl and + is the browser's, but some layouts need AltGr for brackets.
    const isBrowserShortcut =
      (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
    if (isBrowserShortcut || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
  const handleWheel = withRepaint((event) => {
    // Until the diagram has the focus, the wheel scrolls the page past it.
    if (!event.ctrlKey && document.activeElement !== canvas) return;
    event.preventDefault();
    if (event.ctrlKey) view.zoom(Math.exp(-event.deltaY / 300), event.offsetY);
    else view.pan(event.deltaX, event.deltaY);
  });
  canvas.addEventListener("wheel", handleWheel, { passive: false });

  let drag = null;
  const seekToPointer = (event) =>
    view.centerOnTime(pane, ((event.offsetY - HEADER_HEIGHT) / view.plotHeight) * run.length);
  canvas.onpointerdown = withRepaint((event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { last: event, moved: 0, isOnOverview: event.offsetX > pane.width - OVERVIEW_WIDTH };
    if (drag.isOnOverview) seekToPointer(event);
  });
  const handleDrag = withRepaint((event) => {
    const [deltaX, deltaY] = [drag.last.clientX - event.clientX, drag.last.clientY - event.clientY];
    Object.assign(drag, { last: event, moved: drag.moved + Math.hypot(deltaX, deltaY) });
    if (drag.isOnOverview) seekToPointer(event);
    else view.pan(deltaX, deltaY);
  });
  canvas.onpointermove = (event) => drag && handleDrag(event);
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerup = withRepaint((event) => {
    if (drag?.moved < 4 && !drag.isOnOverview)
      view.selectRow(
        pane,
        findNearestRow(run, pane.getRankAt(event.offsetX), pane.getTimeAt(event.offsetY)),
      );
    drag = null;
  });
}

function showDiagram(diagram) {
  view = new View(diagram);
  view.panes.forEach(attachHandlers);
  const createButton = (jumpTarget) =>
    createElement(
      "button",
      { onclick: withRepaint(() => view.jumpTo(jumpTarget)) },
      jumpTarget.label,
    );
  getElement("stops").replaceChildren(...view.jumpTargets.map(createButton));
  const involvedCount = listInvolvedRanks(view.runs).length;
  getElement("few").checked = false;
  getElement("few").parentElement.hidden =
    involvedCount === 0 || involvedCount === view.ranks.length;
  getElement("go").elements.rank.max = view.main.run.ends.length - 1;
  document
    .querySelectorAll(".legend .race")
    .forEach((item) => (item.hidden = !view.main.run.marks.length));
  const omissions = view.runs
    .filter((run) => run.keptRowCount < run.total)
    .map(
      (run) =>
        `${formatNumber(run.total - run.keptRowCount)} calls of the ${run.name.toLowerCase()}`,
    );
  const omissionNotes = omissions.length
    ? [
        `The page keeps what is nearest to the start, the end and any race. Left out: ${omissions.join(" and ")}.`,
      ]
    : [];
  getElement("notes").textContent = [
    ...new Set([...omissionNotes, ...view.runs.flatMap((run) => run.notes), ...data.notes]),
  ].join(" ");
  view.jumpTo(view.jumpTargets[0]);
  view.paint();
}

getElement("in").onclick = withRepaint(() => view.zoom(2));
getElement("out").onclick = withRepaint(() => view.zoom(1 / 2));
getElement("whole").onclick = withRepaint(() => view.zoomToFit());
getElement("few").onchange = withRepaint((event) => view.setVisibleRanks(event.target.checked));
getElement("go").onsubmit = withRepaint((event) => {
  event.preventDefault();
  const { main } = view;
  const [rank, time] = ["rank", "time"].map((name) => event.target.elements[name].valueAsNumber);
  const centerTime = main.getTimeAt(HEADER_HEIGHT + view.plotHeight / 2);
  const targetTime = Number.isNaN(time) ? centerTime : time;
  if (!Number.isNaN(rank)) goToRow(main, findNearestRow(main.run, rank, targetTime), targetTime);
  view.centerOnTime(main, targetTime);
  main.canvas.focus();
});
getElement("job").append(
  ...data.jobs.map((diagram) => createElement("option", {}, `MPI job ${diagram.job + 1}`)),
);
getElement("job").hidden = data.jobs.length < 2;
getElement("job").onchange = (event) => showDiagram(data.jobs[event.target.selectedIndex]);
addEventListener(
  "resize",
  withRepaint(() => view.resize()),
);
matchMedia("(prefers-color-scheme: dark)").onchange = withRepaint(() => {});
showDiagram(data.jobs[0]);
