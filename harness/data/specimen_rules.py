"""The `--specimen` rule: how to tell from a path which specimen an image shows."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.data.spellings import alike, id_key
from harness.errors import HarnessError, Problem
from harness.methods.samples import Sample
from harness.text import readable_name

SPECIMEN_HELP = (
    "Give --specimen REGEX (its first group is the specimen in the file name), or --specimen image "
    "(only if no specimen has two images)."
)
DISH_HELP = "If each photograph is of a dish with many animals, give --specimen dish."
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
    r"([^/]+/[^/]+)_[^/_]+$",
    r"([^/]*\d)[^/\d]*/[^/]+$",
    r"([^/]+)[-_][^/_-]+/[^/]+$",
    r"([^/]+)/[^/]+/[^/]+$",
)
MOST_VIEWS = 8
"""A folder of more images is as likely to hold a jar of animals as the views of one."""
_VIEW = re.compile(
    r"(?<![a-z])(dorsal|ventral|lateral|side|top|bottom|front|back|left|right|head"
    r"|(view|camera|angle|pose)[-_ ]?\d?|cam\d|(?<=\d[-_ ])v\d)(?![a-z\d])"
)
_ANIMAL = r"(?<![a-z])(?:spec(?:imen)?|ind(?:ividual)?|animal|larva)"
# Dates, years, and the numbers of things that hold many animals.
_NO_ANIMALS_NUMBER = re.compile(
    r"(?<!\d)(\d\d?[-_.]\d\d?[-_.])?(19|20)\d\d(([-_. ]?)[01]\d(\4[0-3]\d)?)?(?!\d)"
    r"|(?<![a-z])(sample|site|station|st|plot|trap|rep(licate)?|visit|session|day|batch|lot|jar"
    r"|vial|tube|dish|tray|plate|box|slide|scan)[-_ #]*[a-z]?\d+"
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


def are_in_own_folders(paths: Iterable[Path], rule: str) -> bool:
    """Whether each image lies in a folder such as Cal_22 or 22, if `rule` calls it Cal_22."""
    pairs = {(path.parent, specimen_by_rule(rule, path, "")) for path in paths}
    hold_one_each = len({folder for folder, _ in pairs}) == len(pairs)
    return hold_one_each and all(name and _is_called(folder.name, name) for folder, name in pairs)


def _is_called(folder: str, specimen: str) -> bool:
    """Whether a folder's name is the specimen's, or its last words: Cal_22, cal-22 or 22."""
    own, whole = (re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in (folder, specimen))
    return any(word.isdecimal() for word in own) and whole[-len(own) :] == own


def specimen_by_rule(rule: str, path: Path, label: str) -> str | None:
    """The specimen's name, within its class. None under the rule `image`."""
    if rule == "image":
        return None
    if rule == "folder":
        return f"{label}/{readable_name(path.parent.name)}"
    # No file's name holds a slash, so a pattern that asks for one is meant for the path.
    text = path.as_posix() if "/" in re.sub(r"\[.*?\]", "", rule) else path.name
    try:
        match = re.search(readable_name(rule), readable_name(text))
    except re.error as error:
        raise HarnessError(f"--specimen {rule!r} is not a regular expression: {error}.") from error
    name = match and match.group(1 if match.re.groups else 0)
    if not name:
        raise HarnessError(
            f"--specimen {shlex.quote(rule)} finds no specimen in the name of {path}. Give a "
            "pattern that fits every name, or rename the file."
        )
    return f"{label}/{name}"


def several_in_one(groups: Mapping[str, Sequence[Path]], most: float) -> Iterator[str]:
    """Why the images under one name may show several animals. One has at `most` so many views."""
    numbered, unnumbered = 0, []
    for name, paths in groups.items():
        own = name.rpartition("/")[2].casefold()
        stems = [path.stem.casefold().partition("-specimen-")[0] for path in paths]
        if _number_several_animals(stems):
            yield f"the names of the files of {name} seem to number several animals"
        elif len(paths) == 1 or is_one_animal(own, paths):
            numbered += 1
        elif len(paths) > most:
            yield f"{name} has {len(paths)} images, which may show several animals"
        elif not re.search(r"\d", own):
            yield f"{name} has no number, so it may be a taxon or a sample of several animals"
        elif re.search(r"\d", _NO_ANIMALS_NUMBER.sub("", own)):
            numbered += 1
        else:
            unnumbered.append(name)
    if len(unnumbered) >= max(1, numbered / 10):  # among many serial numbers, 2024 is one too
        yield f"{unnumbered[0]} is named like a date or a sample, which may hold several animals"


def is_one_animal(name: str, paths: Sequence[Path]) -> bool:
    """Whether it is called like larva 3, or each of its several files names another view."""
    views = {found[0] for path in paths if (found := _VIEW.search(path.stem.casefold()))}
    return len(views) == len(paths) > 1 or bool(re.search(rf"{_ANIMAL}[-_ ]?\d", name.casefold()))


def _number_several_animals(stems: Sequence[str]) -> bool:
    """As in specimen1 and specimen2, or in A1_a, A1_b, A2_a and A2_b."""
    found = (re.search(rf"(?:^s|{_ANIMAL})[-_ ]?(\d+)", stem) for stem in stems)
    return len({id_key(match[1]) for match in found if match}) > 1 or repeat_views(stems)


def repeat_views(stems: Iterable[str]) -> bool:
    """Whether several numbers are each followed by the same endings: 7_1, 7_2, 8_1 and 8_2."""
    views = defaultdict(set)
    for stem in stems:
        match = re.fullmatch(r"(.*\d)([-_ ]*[a-z]+\d*|[-_ ]\d\d?)", stem)
        if match and re.search(r"\d", animal := _VIEW.sub("", match[1])):
            views[animal].add(match[2])
    shared = Counter(view for own in views.values() if len(own) > 1 for view in own)
    return any(count > 1 for count in shared.values())


def one_in_several(names: Iterable[str]) -> Iterator[str]:
    """Why some of these specimens may be views of one, as A1_dorsal and A1_lateral are."""

    def without_view(name: str) -> tuple[str, ...]:
        return id_key(re.sub(r"(?<=\d)( ?\(\d+\)|[^\d/]+)$", "", _VIEW.sub("", name.casefold())))

    for one, other, *_ in alike(names, without_view):
        yield f"{one} and {other} may show one animal"


def idle_rule_doubts(samples: Sequence[Sample], rule: str | None) -> Iterator[Problem]:
    """A pattern that joins no two images, where another would, is likely to be a mistake."""
    has_views = len({sample.specimen for sample in samples}) < len(samples)
    if has_views or rule in (None, "image", "folder", NAMED):
        return
    if others := suggest_rules([(sample.path, sample.label) for sample in samples]):
        yield Problem(
            "no views",
            f"The specimen rule {rule} makes each image a specimen, such as {samples[0].specimen}.",
            f"If that is so, give --specimen image. If not, folds would split specimens.{others}",
            [samples[0].path],
            stops=True,
        )
