"""Each detector alone, and all of them fused: Lin's Table 4.3."""

from harness.methods.extraction import GRID
from harness.runs.studies.common import Bench, Findings, scored
from harness.runs.studies.figures import dots


def study(bench: Bench) -> Findings:
    names = [GRID, *(stage.name for stage in bench.registry.stages if stage.kind == "detector")]
    rows = []
    for run in bench.run(detectors=[*([name] for name in names), names]):
        used = run.spec.params["detectors"]
        shown = "all" if sorted(used) == sorted(names) else " + ".join(used)
        rows.append({"method": bench.label(run, "detectors"), "detectors": shown, **scored(run)})
    return Findings({"Detectors": rows}, lambda f: dots(f.subplots(), rows, "detectors", "method"))
