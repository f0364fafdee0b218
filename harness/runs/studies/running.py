"""`harness study`: choosing a study, running it, and writing its figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.data.loading import Benchmark, as_benchmark
from harness.errors import HarnessError
from harness.methods.live import Methods, with_classes
from harness.methods.registry import Plugins, as_registry
from harness.output import check_figure_path, save_figure
from harness.runs.evaluation import Observer
from harness.runs.resources import Resources
from harness.runs.settings import Settings, parse_settings
from harness.runs.studies.bench import Bench, Findings
from harness.runs.studies.robustness import robustness_study
from harness.runs.studies.splits import leakage_study, learning_curve_study
from harness.runs.studies.sweeps import detectors_study, dictionary_study, resolution_study
from harness.runs.studies.taxonomy import taxonomy_study
from harness.store.records import Run
from harness.store.results import Store
from harness.text import suggestion

_STUDIES = {
    "detectors": detectors_study,
    "resolution": resolution_study,
    "dictionary": dictionary_study,
    "leakage": leakage_study,
    "learning-curve": learning_curve_study,
    "robustness": robustness_study,
    "taxonomy": taxonomy_study,
}
_OWN_FOLDS = ("taxonomy", "leakage")


@dataclass(frozen=True)
class Study:
    """The results of a study."""

    name: str
    benchmark: Benchmark
    findings: Findings
    runs: list[Run]

    @property
    def title(self) -> str:
        on = self.benchmark
        name = self.name.replace("-", " ").capitalize()
        return f"{name}: {on.dataset} ({on.copy}), protocol {on.protocol.name}"

    def summary(self) -> dict[str, Any]:
        """As JSON. Scores are fractions."""
        on = self.benchmark
        return {
            "study": self.name,
            "dataset": on.dataset,
            "copy": on.copy,
            "protocol": on.protocol.name,
            "tables": self.findings.tables,
            "notes": self.findings.notes,
            "runs": [run.summary() | {"cached": run.cached} for run in self.runs],
        }

    def save_figure(self, path: Path | str) -> None:
        """As PNG, PDF or SVG, by its suffix."""
        save_figure(self.findings.draw, self.title, Path(path))


def check_name(name: str) -> None:
    if name not in (names := list(_STUDIES)):
        raise HarnessError(
            f"There is no study {name!r}.{suggestion(name, names)} They are: {', '.join(names)}."
        )


def check_study(name: str, benchmark: Benchmark) -> None:
    benchmark.refuse_special_folds("a study")
    if benchmark.samples.items[0].inputs:
        raise HarnessError("A study varies what the pictures show. Leave out --input-column.")
    if name in _OWN_FOLDS and "group-by" in benchmark.options:
        raise HarnessError(f"The study {name} deals its own folds. Leave out group-by.")


def study(
    name: str,
    method: Methods,
    dataset: str | Path | Benchmark,
    *,
    settings: Settings = (),
    taxonomy: Path | str | None = None,
    sizes: Sequence[int] = (),
    figure: Path | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    plugins: Plugins = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    **loading: Any,
) -> Study:
    """Run an experiment that varies one thing, as `harness study` does.

    Args:
        name: the study, such as "learning-curve".
        method: as for `evaluate`. An empty list stands for the study's usual methods.
        dataset, seed, jobs, timeout, scheduler, device, force, plugins, db, observer: as for
            `evaluate`.
        settings: apply to every run. A setting of what the study varies replaces the study's
            values.
        taxonomy: a table of each class's higher taxa, for the study "taxonomy".
        sizes: the numbers of specimens in a learning curve.
        figure: a PNG, PDF or SVG file to draw. Its name is checked before anything runs.
        loading: the options of `load_benchmark`.

    Returns:
        The study's results, which can draw their figure.
    """
    check_name(name)
    if sizes and (name != "learning-curve" or min(sizes) < 1):
        raise HarnessError("--sizes is for the study learning-curve, and takes numbers from 1.")
    if taxonomy and name != "taxonomy":
        raise HarnessError(f"The study {name} uses no taxonomy. Leave out --taxonomy.")
    if figure:
        check_figure_path(Path(figure))
    named, registry = with_classes(method, as_registry(plugins))
    resources = Resources(jobs, timeout, scheduler, device)
    shared = ["label_column", "encoding"] if taxonomy else []
    dataset = as_benchmark(dataset, registry, jobs, for_other_tables=shared, **loading)
    check_study(name, dataset)
    if name in _OWN_FOLDS:  # only the study can make their samples and folds again
        dataset = replace(dataset, derived_options={"study": name})
    methods = named or registry.conventions.study_methods.get(name, ())
    parsed, observer = parse_settings(settings), observer or Observer()
    asked = seed, sizes, taxonomy, force
    bench = Bench(dataset, methods, parsed, registry, Store(db), resources, observer, *asked)
    done = Study(name, dataset, _STUDIES[name](bench), bench.runs)
    if figure:
        done.save_figure(figure)
    return done
