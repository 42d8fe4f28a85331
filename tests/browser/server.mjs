// A real `upframe serve` on a folder of its own, with a mirror of models that the test controls.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

export const binary = process.env.UPFRAME_TEST_BINARY;
assert(binary, "run these tests with tools/test-page");

const ffmpeg = (...args) => execFileSync("ffmpeg", ["-nostdin", "-v", "error", "-y", ...args], { encoding: "utf8" });

/** Writes 12 frames of 32x24, each unlike the others, with a sound track for each language. */
export function makeClip(path, languages = []) {
  mkdirSync(dirname(path), { recursive: true });
  const sound = languages.flatMap((language, index) => ["-map", "1", `-metadata:s:a:${index}`, `language=${language}`]);
  const inputs = ["testsrc2=s=32x24:r=25:d=0.48,hue=h=30*n", "sine=d=0.48"].flatMap((graph) => [
    "-f",
    "lavfi",
    "-i",
    graph,
  ]);
  ffmpeg(...inputs, "-map", "0", ...sound, "-c:v", "libx264", "-c:a", "flac", "-f", "matroska", path);
  return path;
}

/** A line for each frame, with its time and checksum, after a header with the size. */
export const framesOf = (path) => ffmpeg("-i", path, "-map", "0:v", "-f", "framemd5", "-");

export class Server {
  folder = mkdtempSync(join(tmpdir(), "upframe-page-"));
  root = join(this.folder, "root");
  /** While this is set the mirror never answers, so a job that downloads stays running and costs nothing. */
  stallDownloads = false;
  url = "http://127.0.0.1:0";
  log = [];
  #mirror = createServer((_, response) => this.stallDownloads || response.writeHead(404).end());
  #flags = [];
  #process;

  async prepare(token) {
    mkdirSync(this.root);
    await once(this.#mirror.listen(0, "127.0.0.1"), "listening");
    this.environment = {
      PATH: `${dirname(binary)}:${process.env.PATH}`,
      HOME: this.folder,
      UPFRAME_MODEL_MIRROR: `http://127.0.0.1:${this.#mirror.address().port}`,
    };
    if (!token) return;
    writeFileSync(join(this.folder, "token"), token, { mode: 0o600 });
    this.#flags = ["--token-file", join(this.folder, "token")];
  }

  /** After the first time, on the same port. */
  async start() {
    const flags = ["--root", this.root, "--listen", new URL(this.url).host, "--device", "cpu", "--jobs", "1"];
    const options = { env: this.environment, stdio: ["ignore", "ignore", "pipe"] };
    this.#process = spawn(binary, ["serve", ...flags, ...this.#flags], options);
    this.url = await new Promise((resolve, reject) => {
      this.#process.on("close", () => reject(new Error(`The server ended:\n${this.log.join("\n")}`)));
      createInterface({ input: this.#process.stderr }).on("line", (line) => {
        this.log.push(line);
        if (line.includes('"listening"')) resolve(JSON.parse(line).url);
      });
    });
  }

  async stop(signal) {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  async remove() {
    this.#mirror.close();
    this.#mirror.closeAllConnections();
    await this.stop("SIGTERM");
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  path(name) {
    return join(this.root, name);
  }

  async submit(job) {
    const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(job) };
    const response = await fetch(`${this.url}/v1/jobs`, init);
    assert.equal(response.status, 201, await response.text());
  }

  async get(route) {
    return (await fetch(`${this.url}/v1/${route}`)).json();
  }
}
