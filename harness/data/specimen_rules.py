"""The `--specimen` rule: how to tell from a path which specimen an image shows."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness.data.spellings import NEARLY_EQUAL, contrasted, loose
from harness.errors import HarnessError, Problem
from harness.methods.samples import Sample
from harness.text import readable_name

SPECIMEN_HELP = (
    "Give --specimen REGEX (its first group is the specimen in the file name), or --specimen image "
    "(only if no specimen has two images)."
)
NAMED = r"^(.+?)-specimen"
"""The rule for the Oregon State group's names, such as Cal_22-specimen-i002-s125.jpg."""
_LIKELY = (
    r"^(.+)_[^_]+$",
    r"^(.+)-[^-]+$",
    r"^(.+) [^ ]+$",
    r"^([^_]+)_",
    r"^([^-]+)-",
    r"^([^_]+_[^_]+)_",
    r"^(.+)\.[^.]+\.\w+$",
    r"^(.*\d)[A-Za-z]+\d*\.\w+$",
    r"^(.+?)(?: \(\d+\))?\.\w+$",
    "folder",
)


def suggest_rules(photos: Sequence[tuple[Path, str]]) -> str:
    """A line for each rule that would group these (path, label) into plausible specimens."""
    rules = fitting_rules(photos)
    lines = [f"\n  --specimen {shlex.quote(rule)}: {finds}" for rule, finds in rules.items()]
    return "\nThese rules fit the names:" + "".join(lines) if lines else ""


def fitting_rules(photos: Sequence[tuple[Path, str]]) -> dict[str, str]:
    """The rules that group these (path, label) into plausible specimens, with what each finds."""
    rules, seen, n_classes = {}, set(), len({label for _, label in photos})
    for rule in _LIKELY:
        try:
            names = [specimen_by_rule(rule, *photo) for photo in photos]
        except HarnessError:
            continue
        views = Counter(names)
        grouping = tuple(views.values())
        is_plausible = 2 * n_classes <= len(views) < len(photos) and not _are_views(views)
        if is_plausible and grouping not in seen:
            seen.add(grouping)
            sizes = " to ".join(map(str, sorted({min(grouping), max(grouping)})))
            example = (names[0] or "").removeprefix(f"{photos[0][1]}/")
            rules[rule] = (
                f"{len(views)} specimens of {sizes} images; {photos[0][0].name} shows {example}"
            )
    return rules


def _are_views(specimens: Iterable[str | None]) -> bool:
    """Names such as dorsal and lateral have no numbers, and recur from class to class."""
    names = [str(specimen).rpartition("/")[2] for specimen in specimens]
    return 2 * len(set(names)) <= len(names) and not any(re.search(r"\d", name) for name in names)


def fitting_rule(photos: Sequence[tuple[Path, str, str | None]]) -> str | None:
    """A rule that groups these (path, label, specimen) as their specimens do, if there is one."""
    specimens = [specimen for _, _, specimen in photos]
    for rule in ("folder", *_LIKELY):
        with suppress(HarnessError):
            names = [specimen_by_rule(rule, path, label) for path, label, _ in photos]
            pairs = set(zip(names, specimens, strict=True))
            if len(pairs) == len(set(names)) == len(set(specimens)):
                return rule
    return None


def is_called(folder: str, specimen: str) -> bool:
    """Whether a folder's name is the specimen's, or its last words: Cal_22, cal-22 or 22."""
    own, whole = (re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in (folder, specimen))
    return any(word.isdecimal() for word in own) and whole[-len(own) :] == own


def specimen_by_rule(rule: str, path: Path, label: str) -> str | None:
    """The specimen's name, within its class. None under the rule `image`."""
    if rule == "image":
        return None
    if rule == "folder":
        return f"{label}/{readable_name(path.parent.name)}"
    try:
        match = re.search(readable_name(rule), readable_name(path.name))
    except re.error as error:
        raise HarnessError(f"--specimen {rule!r} is not a regular expression: {error}.") from error
    name = match and match.group(1 if match.re.groups else 0)
    if not name:
        raise HarnessError(
            f"--specimen {shlex.quote(rule)} finds no specimen in the name of {path}. Give a "
            "pattern that fits every name, or rename the file."
        )
    return f"{label}/{name}"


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
