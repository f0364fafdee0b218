"""The labels that a model learns: as people have corrected them, and with no taxon its own rival.

A folder that nobody took beyond the family may hold the trained genera, other genera or both. Its
specimens of the trained genera are no counter-examples for those, and must not be learned. The
others must, or the model would give them a trained genus. A cross-validation tells them apart: the
genera's own held-out specimens, the "spies", show how such a specimen scores.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.arrays import Bools, Floats, Ints
from harness.data.decisions import Decision, doubtful_names, picture_id, read_decisions, standing
from harness.data.folds import SpecimenFolds
from harness.data.loading import Benchmark
from harness.data.taxa import NAMELESS, Taxon, parse_taxon
from harness.data.taxonomy import Taxonomy, subject
from harness.errors import Conflicts, HarnessError, Problem
from harness.methods.samples import Fold, Region, Sample, Samples
from harness.models.calibration import HeldOut
from harness.text import printable, some

Labels = Mapping[tuple[Path, Region | None], str | None]
"""New labels, by the sample's file and region. None leaves it out."""
_FEWEST, _FEWEST_ALONE, _OUTNUMBERED = 5, 20, 5
_LOWEST_SHARE, _BY_CHANCE = 0.05, 0.01


def relabelled(benchmark: Benchmark, labels: Labels) -> Benchmark:
    """Every specimen that is left stays in its folds."""
    old = benchmark.samples.items
    new = [labels.get((each.path, each.region), each.label) for each in old]
    if new == [each.label for each in old]:
        return benchmark
    samples = Samples([replace(s, label=label) for s, label in zip(old, new, strict=True) if label])
    number = {(each.path, each.region): row for row, each in enumerate(samples.items)}
    moved = np.array([number.get((each.path, each.region), -1) for each in old])

    def kept(rows: Ints) -> Ints:
        return np.sort(moved[rows][moved[rows] >= 0])

    folds = [Fold(kept(f.train), kept(f.test), kept(f.validation)) for f in benchmark.folds]
    whole = replace(benchmark, samples=samples)
    return replace(whole.derived(range(len(samples)), lambda _: folds), layout=benchmark.layout)


def corrected_labels(
    files: Sequence[Path], benchmarks: Sequence[Benchmark], taxonomy: Taxonomy
) -> Labels:
    """What the tables decide about the specimens of these datasets, which may overlap."""
    views: dict[str, list[Sample]] = defaultdict(list)
    shown: dict[str, set[str]] = defaultdict(set)
    for benchmark in benchmarks:
        for name, sample in zip(benchmark.specimen_names, benchmark.samples.items, strict=True):
            views[printable(name)].append(sample)
            shown[picture_id(sample.content)].add(printable(name))
    conflicts, made = Conflicts(), defaultdict(list)
    for file in files:
        for decision in read_decisions(file, benchmarks[0].options.get("encoding"), conflicts):
            with conflicts.noting():
                made[_specimen(decision, views, shown)].append(decision)
    final: dict[str, Decision] = {}
    for name, own in made.items():
        with conflicts.noting():
            final |= {name: last} if (last := standing(own, taxonomy)) else {}
    conflicts += doubtful_names(final.values(), taxonomy)
    conflicts.stop_if_any()

    def label(taxon: Taxon) -> str | None:
        known = taxonomy.class_of(taxon) if taxon != NAMELESS else None
        return known or (str(taxon) if taxon.is_named and not taxon.qualifier else None)

    labels = {name: label(taxonomy[decision.label]) for name, decision in final.items()}
    gone = sum(own is None for own in labels.values())
    changed = sum(own != views[name][0].label for name, own in labels.items()) - gone
    message = (
        f"Specimens renamed by the corrections: {changed}. Left out, with no sure name: {gone}."
    )
    Problem("corrections", message, "The dataset's own files are not changed.").report()
    return {(s.path, s.region): own for name, own in labels.items() for s in views[name]}


def _specimen(
    decision: Decision, views: Mapping[str, list[Sample]], shown: Mapping[str, set[str]]
) -> str:
    """By its picture, which still tells it after its files have been moved."""
    names = shown.get(decision.picture, set()) if decision.picture else views.keys()
    if decision.specimen in names:
        return decision.specimen
    if decision.picture and len(names) == 1:
        return next(iter(names))
    raise HarnessError(
        f"{decision.where} is about {decision.specimen}, and the dataset has no such "
        f"{'photograph' if decision.picture else 'specimen'}. Correct or delete the row. To add "
        "specimens of a batch, give --add its report's reviewed.csv."
    )


def without_rivals(
    benchmark: Benchmark, taxonomy: Taxonomy, validate: Callable[[Benchmark], HeldOut]
) -> Benchmark:
    """`validate` is called only if some class lies above another."""
    benchmark = _renamed(benchmark, dict(_spellings(benchmark, taxonomy)), "are one taxon")
    why = "are learned as one, since the first has too few specimens to be told from the second"
    benchmark = _renamed(benchmark, _rare_ones(benchmark, taxonomy), why)
    taxa = [taxonomy[name] for name in benchmark.samples.classes]
    finer = [[n for n, other in enumerate(taxa) if _may_hold(own, other)] for own in taxa]
    if not any(finer):
        return benchmark
    dealt = benchmark.derived(range(len(benchmark.samples)), SpecimenFolds(3))
    held_out, samples, gone = validate(dealt), dealt.samples, list[int]()
    logs = np.log(np.maximum(held_out.shares, np.finfo(np.float64).tiny))
    for coarse, below in ((n, own) for n, own in enumerate(finer) if own):
        own = held_out.specimens[held_out.labels == coarse]
        is_other = _is_of_other_taxa(logs, held_out.labels, coarse, below)
        gone += own[~is_other].tolist()
        name, names = samples.classes[coarse], some([samples.classes[n] for n in below])
        outcome = f"The other {is_other.sum()} are learned as {name}." * bool(is_other.any())
        message = (
            f"{np.sum(~is_other)} of the {len(own)} specimens of {name} may be {names}, and are "
            "left out, so that they do not count against those."
        )
        Problem("mixed ranks", message, outcome).report()
    left_out = samples.at(np.flatnonzero(np.isin(samples.specimens, gone)))
    return relabelled(benchmark, {(each.path, each.region): None for each in left_out})


def _is_of_other_taxa(logs: Floats, labels: Ints, coarse: int, below: Sequence[int]) -> Bools:
    """For each specimen of the class `coarse`, whether it is unlike its nearest class below.

    It must be less like that class than nearly all of the class's own specimens are, and there
    must be more such specimens than chance would give, by Fisher's exact test.
    """
    from scipy.stats import hypergeom  # slow to import

    own = logs[labels == coarse]
    nearest, found = np.array(below)[own[:, below].argmax(axis=1)], np.zeros(len(own), np.bool_)
    for fine in below:
        spies = np.sort(logs[labels == fine, fine] - logs[labels == fine, coarse])
        place, is_near = int(_LOWEST_SHARE * len(spies)), nearest == fine
        is_unlike = is_near & (own[:, fine] - own[:, coarse] < spies[place])
        near, unlike = int(is_near.sum()), int(is_unlike.sum())
        if hypergeom.sf(unlike - 1, near + len(spies), near, unlike + place) < _BY_CHANCE:
            found |= is_unlike
    return found


def _may_hold(one: Taxon, other: Taxon) -> bool:
    """Whether a specimen with the first label could have had the second, which says more."""
    if not other.is_named or (one.stage and other.stage and one.stage != other.stage):
        return False
    says_less = bool(other.stage and not one.stage) or bool(one.qualifier and not other.qualifier)
    is_either = not {other, *other.ancestors}.isdisjoint(one.members)
    return (
        is_either or one in other.ancestors or (one == other and says_less and not other.qualifier)
    )


def _specimen_counts(benchmark: Benchmark) -> Counter[str]:
    samples = benchmark.samples
    return Counter(s.label for s in samples.at(np.unique(samples.specimens, True)[1]))


def _spellings(benchmark: Benchmark, taxonomy: Taxonomy) -> Iterator[tuple[str, str]]:
    """Two codes for one taxon stay apart, since they may be its larva's and its adult's.

    So do names with different authors, which may be no authors, as in Ford Focus 2012.
    """
    groups = defaultdict(list)
    for name, _ in _specimen_counts(benchmark).most_common():
        groups[subject(taxonomy[name])].append(name)
    for usual, *others in groups.values():
        taxon, typed = taxonomy[usual], list(map(parse_taxon, (usual, *others)))
        if taxon.is_named and taxon in typed and len({own.author for own in typed} - {""}) < 2:
            yield from ((other, usual) for other in others)


def _rare_ones(benchmark: Benchmark, taxonomy: Taxonomy) -> dict[str, str]:
    """A few specimens of a species must not make the model give it to all of their genus."""
    counts, joined = _specimen_counts(benchmark), dict[str, str]()
    plain = {taxonomy[name].wording: name for name in counts}

    def class_above(taxon: Taxon) -> str | None:
        wordings = ((own.key, stage, "") for own in taxon.ancestors for stage in (taxon.stage, ""))
        return next(filter(None, map(plain.get, wordings)), None)

    nearest = {name: class_above(taxonomy[name]) for name in counts}
    classes_below = Counter(nearest.values())
    for name in sorted(counts, key=lambda name: -len(taxonomy[name].ancestors)):
        enough = _FEWEST if classes_below[nearest[name]] > 1 else _FEWEST_ALONE
        if (above := nearest[name]) and counts[name] < min(enough, counts[above] / _OUTNUMBERED):
            counts[above] += counts[name]
            joined |= {old: above for old, new in (*joined.items(), (name, name)) if new == name}
    return joined


def _renamed(benchmark: Benchmark, names: Mapping[str, str], why: str) -> Benchmark:
    for old, new in names.items():
        Problem("classes", f"The classes {old} and {new} {why}.", f"Both are {new}.").report()
    changed = (each for each in benchmark.samples.items if each.label in names)
    return relabelled(benchmark, {(each.path, each.region): names[each.label] for each in changed})
