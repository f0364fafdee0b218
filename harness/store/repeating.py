"""The command that gives a stored run again."""

import shlex

from harness.methods.parameters import format_value, tuned_values
from harness.store.records import Run

_PLACEHOLDERS = {
    "PATH": "the folder or manifest of the images",
    "SCORES.csv": "the table of scores",
    "MODEL": "the model file to write",
    "TABLE": "a table of added specimens",
}


def placeholders(command: str) -> str:
    """A sentence for each word of the command that the user must replace."""
    words = shlex.split(command)
    return " ".join(f"Replace {w} with {what}." for w, what in _PLACEHOLDERS.items() if w in words)


def repeat_command(run: Run, *repeats: Run) -> str:
    """Paths are not stored, so words in capitals stand for them. `repeats` have other seeds."""
    spec, options = run.spec, dict(run.spec.options)
    if "external" in spec.marks:
        words = ["harness", "results", "import-scores", "SCORES.csv", "--name", spec.method]
    elif study := options.pop("study", None):
        words = ["harness", "study", study, "--method", spec.method]
    elif options.pop("train", None):
        words = ["harness", "train", "--output", "MODEL", "--method", spec.method]
    else:
        words = ["harness", "run", "--method", spec.method]
    own_path = options.pop("dataset", None)
    words += ["--dataset", own_path or run.board.dataset]
    if (options.pop("data", None) or run.board.copy == "subset") and not own_path:
        words += ["--data", "PATH"]
    words += ["--protocol", spec.protocol]
    for name in spec.changed:
        values = tuned_values(spec.params[name]) or [spec.params[name]]
        words += ["--set", f"{name}={','.join(map(format_value, values))}"]
    if spec.seed or repeats:
        words += ["--seed", ",".join(str(each.spec.seed) for each in (run, *repeats))]
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            words += [f"--{name}"] if item is True else [f"--{name}", str(item)]
    return shlex.join(words)
