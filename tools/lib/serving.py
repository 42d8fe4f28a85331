"""A server in a scratch folder, a client for it, and pictures for its jobs. Only the standard library is used."""

import http.client
import json
import random
import socket
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import Any

ENDED = ("done", "failed", "cancelled")


def write_png(path: Path, width: int, height: int, seed: int) -> None:
    """Gradients under noise, different for each seed."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(seed)
    rows = (bytes((x // 3 + y) % 192 + noise.randrange(16) for x in range(3 * width)) for y in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))


class Server:
    """It keeps its port from one start to the next. Its log goes to `log` beside the root."""

    def __init__(self, upframe: str, root: Path, options: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.command = [upframe, "serve", "--root", str(root), "--listen", f"127.0.0.1:{self.port}", *options]
        self.log = root.with_name("log")
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stderr=log)
        while self.process.poll() is None:
            try:
                Client(self.port).ask("GET", "/healthz")
                return
            except OSError:
                time.sleep(0.02)
        sys.exit(f"the server did not start:\n{self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Client:
    """One connection, which is kept open."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def send(self, method: str, route: str, body: object = None, key: str | None = None) -> bytes:
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        try:
            self.connection.request(method, route, None if body is None else json.dumps(body).encode(), headers)
            answer = self.connection.getresponse()
            data = answer.read()
        except (OSError, http.client.HTTPException) as cause:
            self.connection.close()
            raise ConnectionError from cause
        if answer.status >= 400:
            raise RuntimeError(f"{method} {route}: {answer.status} {data.decode()}")
        return data

    def ask(self, method: str, route: str, body: object = None, key: str | None = None) -> Any:
        return json.loads(self.send(method, route, body, key))

    def wait(self, number: int) -> Any:
        """Follows a job's events until it ends, and gives the job."""
        last = self.send("GET", f"/v1/jobs/{number}/events").rstrip().rsplit(b"\n", 1)[-1]
        job = json.loads(last.removeprefix(b"data: "))["job"]
        if job["state"] not in ENDED:
            raise ConnectionError
        return job
