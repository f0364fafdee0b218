"""The `harness` command: thin wrappers over the Python API.

Commands import what they need when they run, so that `--help` is instant.
"""

import sys

_INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    try:
        from harness.cli.commands import (
            run_command,  # here, so that Ctrl-C is caught from the start
        )

        run_command(arguments)
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", _INTERRUPTED) != _INTERRUPTED:
            raise
        print("Interrupted. Finished work is kept: the same command resumes.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
