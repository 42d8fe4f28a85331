// Using the page with keys alone, on a phone, and behind a token.

import assert from "node:assert/strict";
import { button, commandWith, download, job, pageTest, pictureBy, reaches } from "./browser.mjs";
import { framesOf, makeClip } from "./server.mjs";

/** Presses Tab until `target` has the focus. */
async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${target}`);
}

const rightPicture = (page) =>
  page.evaluate(() => document.querySelector("#right img").getBoundingClientRect().toJSON());
const split = async (page) => Number(await page.getByRole("slider", { name: "Divider" }).getAttribute("aria-valuenow"));

pageTest("the keyboard alone is enough", {}, async (page, server) => {
  const press = async (target, ...keys) => {
    await tabTo(page, target);
    for (const key of keys) await page.keyboard.press(key);
  };
  makeClip(server.path("tapes/clip.mkv"));
  await page.goto(`${server.url}/#model=lanczos&rival=lite`);
  await press(page.getByRole("link", { name: "tapes" }), "Enter");
  await press(page.getByRole("link", { name: "clip.mkv" }), "Enter");
  await pictureBy(page, "Plain enlarging");
  await commandWith(page, "--scale=2");

  const fitted = await rightPicture(page);
  await press(page.getByRole("application"), "+", "+");
  const zoomed = await rightPicture(page);
  assert(Math.abs(zoomed.width - 2 * fitted.width) <= 2, `${fitted.width} became ${zoomed.width}`);
  await page.keyboard.press("ArrowRight");
  assert((await rightPicture(page)).left < zoomed.left);
  await page.keyboard.press("0");
  assert.deepEqual(await rightPicture(page), fitted);
  await press(page.getByRole("slider", { name: "Divider" }), "ArrowLeft", "ArrowLeft");
  assert.equal(await split(page), 46);
  await press(page.getByRole("slider", { name: "Frame" }), "End");
  assert.equal(await page.locator("#clock").textContent(), "0:00.44");

  await press(page.locator("#model"), "Enter", ..."lite", "Enter");
  await page.locator("#model:focus", { hasText: "lite" }).waitFor();
  assert.match(await button(page, "Left:").textContent(), /Plain enlarging/);
  await press(page.getByLabel("2×", { exact: true }), "ArrowLeft");
  await commandWith(page, "--scale=1");
  await press(button(page, "Add to queue"), "Enter");
  await page.getByRole("log").getByText("Queued clip.upscaled.mkv").waitFor();
  await tabTo(page, page.getByRole("link", { name: "Download" }));
  const [result] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
  assert.match(framesOf(await result.path()), /32x24/);
});

const phone = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true, colorScheme: "dark" };

pageTest("on a phone nothing overflows, and fingers drag and pinch", { device: phone }, async (page, server) => {
  async function assertFits() {
    const outside = await page.evaluate(() =>
      [...document.querySelectorAll("body *:not(.side img, .unseen *)")]
        .filter((element) => element.getBoundingClientRect().right > 360.5)
        .map((element) => element.outerHTML.slice(0, 100)),
    );
    assert.deepEqual(outside, []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }
  const devtools = await page.context().newCDPSession(page);
  /** Each step holds the horizontal place of every finger. */
  async function touch(y, ...steps) {
    for (const [index, fingers] of [...steps, []].entries()) {
      const type = index === 0 ? "touchStart" : fingers.length ? "touchMove" : "touchEnd";
      await devtools.send("Input.dispatchTouchEvent", { type, touchPoints: fingers.map((x, id) => ({ x, y, id })) });
    }
  }

  const stem = "a_long_name_".repeat(10);
  makeClip(server.path(`${stem}/${stem}.mkv`), ["eng"]);
  await page.goto(`${server.url}/#model=lite&folder=${stem}`);
  await page.getByRole("link", { name: `${stem}.mkv` }).waitFor();
  await assertFits();
  await page.getByRole("link", { name: `${stem}.mkv` }).tap();
  await pictureBy(page, "lite");
  await commandWith(page, "--scale=2");

  const fitted = await rightPicture(page);
  const middle = fitted.top + fitted.height / 2;
  await touch(middle, [180], [140], [90]);
  await page.locator('#divider[aria-valuenow="25"]').waitFor();
  await touch(middle, [200, 260], [185, 275], [170, 290]);
  await page.waitForFunction((width) => document.querySelector("#right img").width > 1.9 * width, fitted.width);
  assert.equal(await split(page), 25);

  await page.getByText("More options").tap();
  await commandWith(page, stem);
  await assertFits();
  await page.locator("#model").tap();
  await assertFits();
  await button(page, /^Close$/).tap();
  await button(page, "Add to queue").tap();
  await reaches(page, `${stem}.upscaled.mkv`, "Done");
  await assertFits();
});

const token = "a-token-that-is-long-enough-0123456789";

pageTest("a server's token is asked for once", { token, expected: /status of 401/ }, async (page, server) => {
  makeClip(server.path("clip.mkv"));
  await page.goto(`${server.url}/#file=clip.mkv&model=lite`);
  await page.getByLabel("Token", { exact: true }).fill("wrong");
  await button(page, "Sign in").click();
  await page.getByText("That is not this server’s token").waitFor();
  assert(await page.getByRole("main").isHidden());
  await page.getByLabel("Token", { exact: true }).fill(token);
  await button(page, "Sign in").click();
  await pictureBy(page, "lite");

  await page.reload();
  await button(page, "Add to queue").click();
  const result = await download(page, job(page, "clip.upscaled.mkv").getByRole("link"));
  assert.match(framesOf(result.path), /64x48/);
  const readable = await page.evaluate(() =>
    JSON.stringify([location.href, document.cookie, localStorage, sessionStorage]),
  );
  assert(!readable.includes(token), readable);

  await button(page, "Sign out").click();
  await button(page, "Sign in").waitFor();
});
