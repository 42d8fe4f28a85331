// Runs a test in a fresh page on a fresh server, and fails it on any console error or request to another server.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { after, test } from "node:test";
import { Server } from "./server.mjs";

// tools/test-page installs it outside the tree, and only require() looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");

/** Only a failing test waits this long. */
const PATIENCE = 120_000;

const browser = await chromium.launch({
  executablePath: process.env.UPFRAME_TEST_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
  timeout: PATIENCE,
});
after(() => browser.close());

/**
 * `expected` matches the failed requests that the test brings about, which the browser reports on the console.
 * `device` holds Playwright's options for the context.
 */
export function pageTest(name, { token, expected, device }, run) {
  test(name, async () => {
    const server = new Server();
    const context = await browser.newContext({
      viewport: { width: 1100, height: 800 },
      reducedMotion: "reduce",
      ...device,
    });
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error" && !expected?.test(message.text()))
        faults.push(`${message.text()} ${message.location().url}`);
    });
    context.on("request", (request) => {
      if (new URL(request.url()).origin !== server.url) faults.push(`A request to ${request.url()}`);
    });
    try {
      await server.prepare(token);
      await server.start();
      await run(page, server);
      assert.deepEqual(faults, []);
    } catch (error) {
      console.error([await page.locator("body").ariaSnapshot(), ...faults, ...server.log.slice(-20)].join("\n"));
      throw error;
    } finally {
      await context.close();
      await server.remove();
    }
  });
}

export const button = (scope, name) => scope.getByRole("button", { name });
export const job = (page, name) => page.locator(".job", { has: page.getByRole("heading", { name, exact: true }) });

/** Waits until the job that writes `name` is in this state, and returns its row. */
export async function reaches(page, name, state) {
  await job(page, name).getByText(state, { exact: true }).waitFor();
  return job(page, name);
}

/** Waits for a side to show a model's work, and returns its size and a checksum of its pixels. */
export async function pictureBy(page, model) {
  const image = await page.waitForFunction(
    (alt) => [...document.images].find((image) => image.alt === alt),
    `The frame by ${model}`,
  );
  return image.evaluate((image) => {
    const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
    canvas.drawImage(image, 0, 0);
    const { data, width, height } = canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
    return { width, height, checksum: data.reduce((sum, value) => (Math.imul(sum, 31) + value) | 0, 0) };
  });
}

/** Waits until the command line is up to date and holds `part`, and returns it. */
export function commandWith(page, part) {
  return page.locator("#command-row:not(.stale) code", { hasText: part }).textContent();
}

export async function download(page, link) {
  const [started] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return { name: started.suggestedFilename(), path: await started.path() };
}
