"""The sources of the built-in methods and datasets, and the run files that repeat two of them."""

from collections import defaultdict
from pathlib import Path

from harness import Conventions, hookimpl

_FOLDER = Path(__file__).parent


@hookimpl
def provide_conventions() -> list[Conventions]:
    references = defaultdict(list)
    for block in (_FOLDER / "references.bib").read_text("utf-8").strip().split("\n\n"):
        comment, _, entry = block.partition("\n")
        # An entry's keywords name the methods and datasets that it is cited for.
        for name in comment.split()[1:]:
            references[name].append(entry)
    run_files = {file.stem: file for file in _FOLDER.glob("*.toml")}
    return [Conventions(references=dict(references), run_files=run_files)]
