// Runs the script of the report argv[2] against a mock DOM, which accepts any operation, and paints
// every job at every jump target. An exception in the script is a nonzero exit status.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { runInNewContext } = require("node:vm");

const VIEWPORT_PIXELS = 800;
const page = readFileSync(process.argv[2], "utf8");
const [dataText, script] = Array.from(
  page.matchAll(/<script[^>]*>(.*?)<\/script>/gs),
  (match) => match[1],
);

let textDrawCount = 0;
const mock = new Proxy(() => {}, {
  get(_, key) {
    if (key === "fillText") textDrawCount++;
    return key === Symbol.toPrimitive ? () => VIEWPORT_PIXELS : mock;
  },
  set: () => true,
  apply: () => mock,
});
const getElementById = (id) => (id === "data" ? { textContent: dataText } : mock);
const document = new Proxy({ getElementById }, { get: (target, key) => target[key] ?? mock });

runInNewContext(
  `${script}
  for (const diagram of data.jobs) {
    showDiagram(diagram);
    for (const jumpTarget of view.jumpTargets) {
      view.jumpTo(jumpTarget);
      view.paint();
    }
    view.zoomToFit();
    view.paint();
  }`,
  {
    document,
    addEventListener: mock,
    getComputedStyle: mock,
    matchMedia: mock,
    devicePixelRatio: 1,
    innerHeight: VIEWPORT_PIXELS,
  },
);
assert.ok(textDrawCount > 0, "the script drew no text");
