// Opens a finding's report in Chromium and uses it. Arguments: PAGE PREFIX, where PREFIX is the
// prefix of the screenshots' paths. Prints its timings.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [file, screenshotPrefix] = process.argv.slice(2);

async function checkPage(page) {
  const errors = [];
  const url = pathToFileURL(file).href;
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (request) => request.url() !== url && errors.push(`fetched ${request.url()}`));
  const startTime = Date.now();
  await page.goto(url);
  const loadMillis = Date.now() - startTime;
  assert.deepEqual(errors, []);
  assert.match(await page.title(), /^jitter: /);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("script").count(), 2);

  const canvas = page.locator("canvas").last();
  const captureCanvas = async () => {
    await page.evaluate(() => new Promise(requestAnimationFrame));
    return canvas.evaluate((element) => element.toDataURL());
  };
  const readDetail = () => page.locator("#detail").innerText();
  const areRacesVisible = () =>
    view.panes.map((pane) => {
      const [rank, time] = pane.run.marks[0].position;
      return (
        pane.y(time) > HEADER_HEIGHT &&
        pane.y(time) < pane.height &&
        pane.x(rank) > GUTTER &&
        pane.x(rank) < pane.width
      );
    });
  assert.deepEqual(await page.evaluate(areRacesVisible), [true, true]);
  assert.match(await readDetail(), /^Failing run, rank \d+: MPI_Recv from rank \d+ \(by wildcard\)/);
  await page.screenshot({ path: `${screenshotPrefix}-light.png`, fullPage: true });

  const [initialImage, raceDetail] = [await captureCanvas(), await readDetail()];
  await canvas.focus();
  await page.keyboard.press("Enter");
  assert.match(await readDetail(), /MPI_Send to rank 0/);
  for (const key of ["r", "j", "k"]) await page.keyboard.press(key);
  assert.equal(await readDetail(), raceDetail);
  const assertChangesCanvas = async (description, action) => {
    const before = await captureCanvas();
    await action();
    assert.ok((await captureCanvas()) !== before, `${description} changed nothing`);
  };
  for (const key of ["l", "-", "End", "n"]) {
    await assertChangesCanvas(key, () => page.keyboard.press(key));
  }
  assert.ok((await captureCanvas()) === initialImage, "the stops do not lead back to the race");

  const position = await page.evaluate(() => ({
    x: view.main.x(0),
    y: view.main.y(view.main.selected.end),
  }));
  await page.keyboard.press("Escape");
  await canvas.click({ position });
  assert.equal(await readDetail(), raceDetail);
  if (await page.evaluate(() => view.maxRunLength * view.tick > view.plotHeight)) {
    await assertChangesCanvas("a drag", async () => {
      const box = await canvas.boundingBox();
      await page.mouse.down();
      await page.mouse.move(box.x + position.x, box.y + position.y - 90);
      await page.mouse.up();
    });
  }
  await page.fill("[name=rank]", "1");
  await page.fill("[name=time]", "1");
  await page.keyboard.press("Enter");
  assert.match(await readDetail(), /rank 1: .* Time 1 /);

  const measureRepaint = async (key) => {
    await page.keyboard.press(key);
    await captureCanvas();
    // Reading a pixel makes the browser finish its drawing.
    return page.evaluate(() => {
      const start = performance.now();
      view.paint();
      view.panes.forEach((pane) => pane.canvas.getContext("2d").getImageData(0, 0, 1, 1));
      return Math.round(performance.now() - start);
    });
  };
  const wholeRunMillis = await measureRepaint("0");
  await page.screenshot({ path: `${screenshotPrefix}-whole.png`, fullPage: true });
  const raceMillis = await measureRepaint("r");
  await assertChangesCanvas("the dark scheme", () =>
    page.emulateMedia({ colorScheme: "dark" }).then(captureCanvas),
  );
  if (await page.isVisible("#few")) {
    await assertChangesCanvas("hiding ranks", () => page.check("#few"));
  }
  await page.screenshot({ path: `${screenshotPrefix}-dark.png`, fullPage: true });
  await page.setViewportSize({ width: 420, height: 800 });
  assert.ok(
    await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    "it overflows a narrow window",
  );
  assert.deepEqual(errors, []);
  console.log(
    `opened in ${loadMillis} ms; repainted in ${raceMillis} ms at the race, ` +
      `${wholeRunMillis} ms for the whole run`,
  );
}

(async () => {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    await checkPage(await browser.newPage({ viewport: { width: 1280, height: 900 } }));
  } finally {
    await browser.close();
  }
})();
