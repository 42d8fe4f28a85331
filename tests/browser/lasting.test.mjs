// Reloads, restarts, late answers and long queues.

import assert from "node:assert/strict";
import { button, commandWith, job, pageTest, pictureBy, reaches } from "./browser.mjs";
import { makeClip } from "./server.mjs";

/** Keeps the server's one place busy until the job is cancelled, so that later jobs wait. */
async function occupy(server) {
  server.stallDownloads = true;
  await server.submit({ input: "clip.mkv", output: "first.mkv", options: { model: ["animevideov3"] } });
}

pageTest("a reload and a restart of the server lose nothing", { expected: /net::ERR_/ }, async (page, server) => {
  makeClip(server.path("clip.mkv"));
  await occupy(server);
  await page.goto(`${server.url}/#file=clip.mkv&model=lanczos`);
  await page.getByLabel("4×").check();
  await page.getByRole("slider", { name: "Frame" }).fill("9");
  await button(page, "Zoom in").click();
  await page.waitForURL(/zoom=/);
  const view = async () => [
    await pictureBy(page, "Plain enlarging"),
    await commandWith(page, "--scale=4"),
    await page.locator(".controls").innerText(),
  ];
  const before = await view();
  await page.reload();
  assert.deepEqual(await view(), before);
  await button(page, "Add to queue").click();
  await reaches(page, "clip.upscaled.mkv", "Queued");

  await server.stop("SIGKILL");
  const notice = page.getByRole("alert").getByText("Reconnecting");
  await notice.waitFor();
  await button(page, "Next frame").click();
  await page.getByText("No preview by Plain enlarging").waitFor();
  server.stallDownloads = false;
  await server.start();
  await notice.waitFor({ state: "hidden" });
  assert.notEqual((await pictureBy(page, "Plain enlarging")).checksum, before[0].checksum);
  await reaches(page, "clip.upscaled.mkv", "Done");
});

pageTest(
  "a late answer replaces no newer one, and a lost one makes no second job",
  { expected: /net::ERR_/ },
  async (page, server) => {
    makeClip(server.path("clip.mkv"));
    await page.goto(`${server.url}/#file=clip.mkv&model=lite&frame=5`);
    const wanted = await pictureBy(page, "lite");

    let hold;
    const held = new Promise((resolve) => (hold = resolve));
    await page.route(/preview.*at=0\.4&.*lite/, hold);
    await page.getByRole("slider", { name: "Frame" }).fill("10");
    const late = await held;
    const response = await late.fetch();
    assert.equal(await page.getByAltText("The frame by lite").count(), 0);
    await page.getByRole("slider", { name: "Frame" }).fill("5");
    await pictureBy(page, "lite");
    await late.fulfill({ response });

    await page.route(/v1\/jobs$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button(page, "Add to queue").click();
    await page.getByRole("alert").getByText("The server cannot be reached").waitFor();
    await button(page, "Add to queue").click();
    await reaches(page, "clip.upscaled.mkv", "Done");
    assert.equal((await server.get("jobs")).jobs.length, 1);
    assert.deepEqual(await pictureBy(page, "lite"), wanted);
  },
);

pageTest(
  "a long queue shows what runs, and its jobs can be paused, cancelled and retried",
  {},
  async (page, server) => {
    makeClip(server.path("clip.mkv"));
    await occupy(server);
    const add = async (from, to) => {
      for (let number = from; number <= to; number++)
        await server.submit({ input: "clip.mkv", output: `${number}.mkv` });
    };
    const names = () => page.locator(".job h3").allTextContents();
    const newest = (from, count) => Array.from({ length: count }, (_, index) => `${from - index}.mkv`);
    await add(1, 40);
    await page.goto(server.url);
    await reaches(page, "first.mkv", "Running");
    await job(page, "first.mkv")
      .getByText(/Starting|Downloading/)
      .waitFor();
    await add(41, 80);
    await job(page, "80.mkv").waitFor();
    assert.deepEqual(await names(), ["first.mkv", ...newest(80, 30)]);
    await button(page, "Show older jobs").click();
    await job(page, "21.mkv").waitFor();
    assert.deepEqual(await names(), ["first.mkv", ...newest(80, 60)]);

    const steps = [
      ["Pause", "Paused"],
      ["Resume", "Queued"],
      ["Cancel", "Cancelled"],
      ["Retry", "Queued"],
      ["Cancel", "Cancelled"],
    ];
    for (const [action, state] of steps) {
      await button(job(page, "79.mkv"), action).click();
      await reaches(page, "79.mkv", state);
    }
    await page.getByLabel("Jobs to show").selectOption("cancelled");
    await job(page, "80.mkv").waitFor({ state: "detached" });
    await button(job(page, "79.mkv"), "Remove").click();
    await page.getByText("No such jobs").waitFor();
  },
);
