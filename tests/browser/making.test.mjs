// From a file to its result.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { button, commandWith, download, job, pageTest, pictureBy, reaches } from "./browser.mjs";
import { binary, framesOf, makeClip } from "./server.mjs";

async function upload(page, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Upload a file").click()]);
  await chooser.setFiles(files);
}

async function chooseModel(page, side, name) {
  await button(page, side).click();
  await page.getByRole("dialog").getByText(name, { exact: true }).click();
}

pageTest("a new user uploads a clip, compares two models and downloads a right result", {}, async (page, server) => {
  const network = fileURLToPath(new URL("../data/models/onnx/espcn.onnx", import.meta.url));
  execFileSync(binary, ["models", "add", network, "--name", "mine"], { env: server.environment, stdio: "pipe" });
  await page.goto(server.url);
  await upload(page, makeClip(join(server.folder, "my clip.mkv"), ["eng", "jpn"]));
  const facts = page.getByRole("list", { name: "Found in the file" });
  for (const fact of ["32×24", "25 fps", "Progressive", "2 sound tracks"]) await facts.getByText(fact).waitFor();

  const { models } = await server.get("models");
  await pictureBy(page, models.find((model) => model.default && model.kind !== "interpolate").name);
  const plain = await pictureBy(page, "Plain enlarging");
  await chooseModel(page, "Right:", "lite");
  await chooseModel(page, "Left:", "mine");
  const pictures = [plain, await pictureBy(page, "lite"), await pictureBy(page, "mine")];
  assert.deepEqual(
    pictures.map(({ width, height }) => [width, height]),
    Array(3).fill([64, 48]),
  );
  assert.equal(new Set(pictures.map(({ checksum }) => checksum)).size, 3);

  await page.getByLabel("3×").check();
  await page.getByLabel("Strength").fill("0.8");
  await page.getByLabel("Format").selectOption("archive");
  await page.getByText("More options").click();
  await page.getByLabel("Sound 1: English").uncheck();
  await page.getByText("32×24 → 96×72").waitFor();
  await page.getByText(/^About \d/).waitFor();
  const command = await commandWith(page, "--audio");
  for (const flag of ["model=lite", "scale=3", "strength=0.8", "preset=archive", "audio=2"])
    assert(command.includes(flag), command);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(page, "Copy the command line").click();
  await page.getByText("Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), command);

  await button(page, "Add to queue").click();
  const result = await download(page, job(page, "my clip.upscaled.mkv").getByRole("link", { name: "Download" }));
  assert.equal(result.name, "my clip.upscaled.mkv");
  // The folder above the root still has the clip under the same name.
  execFileSync("sh", ["-c", `${command} --device cpu`], { cwd: server.folder, env: server.environment, stdio: "pipe" });
  const frames = framesOf(result.path);
  assert.match(frames, /dimensions 0: 96x72/);
  assert.equal(frames.match(/^0,/gm).length, 12);
  assert.equal(frames, framesOf(join(server.folder, result.name)));
});

pageTest(
  "what fails says why, and a failed job can be retried",
  { expected: /status of (422|500)/ },
  async (page, server) => {
    writeFileSync(server.path("clip.mkv"), "not a video");
    await page.goto(`${server.url}/#file=clip.mkv&model=lite`);
    await page.locator("#stage-note.failed", { hasText: "clip.mkv" }).waitFor();
    makeClip(server.path("clip.mkv"));
    await button(page, "Try again").click();

    await button(page, "Right:").click();
    const restricted = (await server.get("models")).models.find((model) => model.non_commercial).name;
    const entry = page
      .getByRole("dialog")
      .getByRole("button")
      .filter({ has: page.getByText(restricted, { exact: true }) });
    assert.match(await entry.textContent(), /Needs a download.*Non-commercial use only/);
    await entry.click();
    await page.getByText(new RegExp(`No preview by ${restricted}: .*404`)).waitFor();
    await chooseModel(page, "Right:", "lite");

    await page.getByLabel("Save as").fill("out.nonsense");
    await page.getByRole("alert").filter({ hasText: "nonsense" }).waitFor();
    assert(await button(page, "Add to queue").isDisabled());
    await page.getByLabel("Save as").fill("out.mkv");
    await commandWith(page, "out.mkv");
    await page.getByText(/^About \d/).waitFor();

    writeFileSync(server.path("clip.mkv"), "not a video");
    await button(page, "Add to queue").click();
    const row = await reaches(page, "out.mkv", "Failed");
    const [failed] = (await server.get("jobs")).jobs;
    assert.match(failed.error.message, /clip\.mkv/);
    assert.equal(await row.locator(".problem:visible").textContent(), failed.error.message);
    makeClip(server.path("clip.mkv"));
    await button(row, "Retry").click();
    await reaches(page, "out.mkv", "Done");
  },
);

pageTest(
  "neither an upload nor a job replaces a file unless asked to",
  { expected: /status of 409/ },
  async (page, server) => {
    const clip = makeClip(join(server.folder, "clip.mkv"));
    const holds = (name) => readFileSync(server.path(name), "latin1");
    writeFileSync(server.path("clip.mkv"), "precious");
    await page.goto(`${server.url}/#model=lanczos`);
    await upload(page, clip);
    await button(page, "Keep both").click();
    await page.getByRole("heading", { name: "clip (2).mkv" }).waitFor();
    assert.equal(holds("clip.mkv"), "precious");

    writeFileSync(server.path("out.mkv"), "precious");
    await page.getByLabel("Save as").fill("out.mkv");
    await page.getByText("out.mkv is already there").waitFor();
    await button(page, "Add to queue").click();
    await button(page.getByRole("dialog"), "Cancel").click();
    await button(page, "Add to queue").click();
    await button(page, "Replace").waitFor();
    assert.deepEqual((await server.get("jobs")).jobs, []);
    assert.equal(holds("out.mkv"), "precious");
    await button(page, "Replace").click();
    await reaches(page, "out.mkv", "Done");
    assert.match(framesOf(server.path("out.mkv")), /64x48/);

    await page.evaluate(
      (bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "clip.mkv"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
      },
      [...readFileSync(clip)],
    );
    await button(page, "Replace").click();
    await page.getByRole("heading", { name: "clip.mkv" }).waitFor();
    assert.equal(holds("clip.mkv"), readFileSync(clip, "latin1"));
  },
);

pageTest(
  "an upload that is cut off says so, and can be sent again",
  { expected: /net::ERR_/ },
  async (page, server) => {
    const clip = makeClip(join(server.folder, "clip.mkv"));
    await page.goto(`${server.url}/#model=lanczos`);
    await page.route(/files\/content/, (route) => route.abort(), { times: 1 });
    await upload(page, clip);
    await page.getByRole("alert").getByText("The upload was cut off").waitFor();
    await button(page, "Try again").click();
    await page.getByRole("heading", { name: "clip.mkv" }).waitFor();
    assert.deepEqual(readFileSync(server.path("clip.mkv")), readFileSync(clip));
  },
);

pageTest("names that look like markup or commands stay text", {}, async (page, server) => {
  const folder = "<b>a & b#?%41";
  const stem = `<img src=x onerror=alert(1)> "it's" $(touch made) +é`;
  makeClip(server.path(`${folder}/${stem}.mkv`));
  await page.goto(`${server.url}/#model=lanczos`);
  await page.getByRole("link", { name: folder }).click();
  await page.getByRole("link", { name: stem }).click();
  await page.reload();
  assert.equal(await page.locator("#file-name:not(:empty)").textContent(), `${stem}.mkv`);
  const command = await commandWith(page, "onerror");
  await button(page, "Add to queue").click();
  const row = await reaches(page, `${stem}.upscaled.mkv`, "Done");
  const result = await download(page, row.getByRole("link"));
  assert.deepEqual(readFileSync(result.path), readFileSync(server.path(`${folder}/${stem}.upscaled.mkv`)));
  await page.getByRole("link", { name: "Files" }).click();
  await page.getByRole("list", { name: "Files" }).getByText(`${stem}.upscaled.mkv`).waitFor();
  assert.equal(await page.locator('img[src="x"], #crumbs b').count(), 0);

  execFileSync("sh", ["-c", `${command} --device cpu -y`], {
    cwd: server.root,
    env: server.environment,
    stdio: "pipe",
  });
  assert(!existsSync(server.path("made")));
  assert.deepEqual(readdirSync(server.path(folder)).sort(), [`${stem}.mkv`, `${stem}.upscaled.mkv`]);
});
