"""The score against the size of the dictionary: Lin's Figures 4.3 and 4.4."""

from harness.runs.studies.common import DICTIONARY_SIZES, Bench, Findings, scored
from harness.runs.studies.figures import curves


def study(bench: Bench) -> Findings:
    size = bench.size_parameter()
    rows = [
        {"method": bench.label(run, size), "words": run.spec.params[size], **scored(run)}
        for run in bench.run(None, **{size: DICTIONARY_SIZES})
    ]
    rows.sort(key=lambda row: (row["method"], row["words"]))
    note = "Each size is scored on the test images. To choose one, use `harness run --tune`."
    tables = {"Dictionary size": rows}
    return Findings(tables, lambda f: curves(f.subplots(), rows, "words", "method"), [note])
