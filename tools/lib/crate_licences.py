"""Reads `cargo metadata` on standard input and prints each dependency's licence, then each distinct text once."""

import json
import sys
from collections import defaultdict
from pathlib import Path

PREFIXES = ("LICEN", "COPYING", "COPYRIGHT", "NOTICE")


def main() -> None:
    crates_by_text: dict[str, list[str]] = defaultdict(list)
    for crate in json.load(sys.stdin)["packages"]:
        if crate["source"] is None:
            continue
        name = f"{crate['name']} {crate['version']}"
        print(f"{name}: {crate['license'] or 'see below'}")
        for path in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if path.is_file() and path.name.upper().startswith(PREFIXES):
                crates_by_text[path.read_text(errors="replace").strip()].append(name)
    for text, names in crates_by_text.items():
        print(f"\n===== {', '.join(names)} =====\n\n{text}")


if __name__ == "__main__":
    main()
