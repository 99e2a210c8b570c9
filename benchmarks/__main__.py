"""Measure everything, or the named parts, and rewrite them in docs/.

A part is a module with `report(scale)`. It is published where a page has its name as a comment: `<!-- part -->`.
"""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.markdown import DOCS

MARK = r"<!-- (\w+) -->\n"


def pages() -> dict[str, Path]:
    """Each part, with the page that publishes it."""
    found = sorted(DOCS.glob("*.md"))
    return {part: page for page in found for part in re.findall(MARK, page.read_text(encoding="utf-8"))}


def store(page: Path, part: str, text: str) -> None:
    introduction, *pieces = re.split(MARK, page.read_text(encoding="utf-8"))
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True)) | {part: text}
    body = [f"<!-- {name} -->\n{written.strip()}\n" for name, written in parts.items()]
    page.write_text(introduction + "\n".join(body), encoding="utf-8")


def main() -> None:
    parts = pages()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"default: {', '.join(parts)}")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the repeats and rows; only 1 is published")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if len(chosen := arguments.parts or list(parts)) > 1:
        # Each gets a new process, since a child's peak memory starts from its parent's.
        for part in chosen:
            subprocess.run([sys.executable, "-m", "benchmarks", part, f"--scale={arguments.scale}"], check=True)
        return
    text = importlib.import_module(f"benchmarks.{chosen[0]}").report(arguments.scale)
    print(text, flush=True)
    if arguments.scale == 1:
        store(parts[chosen[0]], chosen[0], text)


if __name__ == "__main__":
    main()
