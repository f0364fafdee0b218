"""Signs that a listing tells specimens wrongly. None of them is proof."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.data.specimen_rules import suggest_rules
from harness.data.spellings import NEARLY_EQUAL, contrasted, loose
from harness.errors import Problem
from harness.methods.samples import Sample


def specimen_doubts(samples: Sequence[Sample], rule: str | None) -> Iterator[Problem]:
    spellings: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
    for sample in samples:
        if sample.specimen:  # hyphens count: 1-12 and 11-2 are two specimens
            key = sample.label, loose(sample.specimen)
            spellings[key][sample.specimen] = sample.path
    if alike := [own for own in spellings.values() if len(own) > 1]:
        yield Problem(
            "similar specimens",
            f"Specimen names such as {contrasted(list(alike[0]))} {NEARLY_EQUAL}, and count as "
            "different specimens.",
            "If they are one, spell them alike: folds would split it.",
            [path for own in alike for path in own.values()],
        )
    if (
        samples
        and rule not in (None, "image")
        and len({s.specimen for s in samples}) == len(samples)
    ):
        others = suggest_rules([(sample.path, sample.label) for sample in samples])
        yield Problem(
            "no views",
            f"The specimen rule {rule} makes each image a specimen, such as {samples[0].specimen}.",
            f"If that is so, give --specimen image. If not, folds would split specimens.{others}",
            [samples[0].path],
        )
