"""Where tasks run: in this machine's workers, or on a Dask cluster."""

import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from harness.errors import FileError, HarnessError, MethodError, Problem
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry
from harness.methods.timing import Progress
from harness.methods.workspace import Workspace
from harness.parallel import core_count
from harness.runs.cluster import execute_on_cluster
from harness.runs.executor import Event, execute, share_cores
from harness.runs.task import Task
from harness.state.cache import Cache, size_cap


@dataclass(frozen=True)
class Resources:
    """Where and how a run is computed. Only `device` bears on results, through defaults."""

    jobs: int | None = None
    timeout: float | None = None
    scheduler: str | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise HarnessError("--jobs must be at least 1.")
        if self.timeout is not None and not self.timeout > 0:
            raise HarnessError("--timeout must be more than 0 seconds.")
        if self.scheduler == "":
            raise HarnessError("--scheduler is empty. Give its address, or leave it out.")
        check_device(self.device)
        size_cap()  # a wrong HARNESS_CACHE_GB should stop the run before it starts, not after

    def workspace(self, cache: Cache | None = None, report: Progress | None = None) -> Workspace:
        """For work that is done in this process."""
        threads, device = core_count(self.jobs), open_device(self.device)
        return Workspace(cache, threads=threads, report=report, device=device)

    def events(
        self, tasks: Iterable[tuple[int, Task]], count: int, extractions: Sequence[Task] = ()
    ) -> Generator[Event[int], None, None]:
        """Run the tasks. A cluster first shares out the images of the `extractions`."""
        if self.scheduler:
            events = execute_on_cluster(
                self.scheduler, tasks, count, extractions, self.jobs, self.timeout
            )
        else:
            workers, threads = share_cores(core_count(self.jobs), count)
            events = execute(tasks, workers=workers, threads=threads, timeout=self.timeout)
        warned = set()
        with Cache().in_use(), closing(events):
            for event in events:
                if event.kind == "refused":
                    raise HarnessError(event.content)
                if event.kind != "warning":
                    yield event
                elif event.content not in warned:
                    warned.add(event.content)
                    Problem("worker", event.content).report()

    def answer(self, task: Task, report: Progress | None = None) -> dict[str, Any]:
        """The answer of one task. Its failure raises `MethodError`."""
        with closing(self.events([(0, task)], 1)) as events:
            for event in events:
                if event.kind == "progress" and report:
                    report(*event.content)
                elif event.kind in ("done", "failed"):
                    break
        if event.kind != "done":
            raise MethodError(event.content)
        return dict(event.content)


def check_device(device: str) -> None:
    """`torch:cpu` is the GPU's code on PyTorch's CPU device, for testing it without one."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?|mps|torch:cpu", device):
        raise HarnessError(f"--device {device} is not known. Give cpu, cuda, cuda:N or mps.")


def refuse_idle_device(device: str, runs: Iterable[list[Recipe]], registry: Registry) -> None:
    """A device that none of a command's methods can use is a mistake, as an unused setting is."""
    family = [member for recipes in runs for recipe in recipes for member in recipe.family()]
    preferred = registry.conventions.on_device
    if device == "cpu" or any(_can_use(each, preferred) for each in family):
        return
    names = ", ".join(dict.fromkeys(each.name for each in family))
    raise HarnessError(
        f"--device {device} has nothing to do for {names}: it runs only networks and exact "
        "searches. Leave it out."
    )


def _can_use(recipe: Recipe, preferred: Mapping[str, Any]) -> bool:
    method = recipe.method
    # What an outside plugin does is not known. Its source's hash follows a + in the version.
    if recipe.is_pretrained or "+" in recipe.version:
        return True
    staged = [name for stage in method.slots.values() for name in stage.uses]
    routines = staged if method.slots.keys() - {"classifier"} else method.routines
    is_exact = all(method.params.get(name, value) == value for name, value in preferred.items())
    return is_exact and not {"kmeans", "neighbours"}.isdisjoint(routines)


def open_device(device: str) -> str:
    """PyTorch's name for the device, once it is known to be there."""
    if device == "cpu":
        return device
    if not find_spec("torch"):
        raise FileError(f"--device {device} needs PyTorch: run `pip install torch`.")
    import torch

    if device == "torch:cpu":
        return "cpu:0"  # to a search, a plain "cpu" means its own kernels
    if device == "mps":
        if not torch.backends.mps.is_available():
            raise FileError(
                f"--device mps: PyTorch {torch.__version__} finds no Apple GPU here. "
                "Use --device cpu, or cuda for NVIDIA's."
            )
    elif int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise FileError(
            f"--device {device}: PyTorch {torch.__version__} finds {torch.cuda.device_count()} "
            "CUDA devices here. Check the driver and the PyTorch build, or use --device cpu."
        )
    return device
