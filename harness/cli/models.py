"""How `train` and `show` describe a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.cli.output import notify, percent, print_table
from harness.methods.extraction import Extraction
from harness.methods.parameters import format_value, parameters_of
from harness.text import printable

Summary = Mapping[str, Any]


def describe_trained(summary: Summary, output: Path) -> None:
    print(f"Wrote {output}: {_what(summary)}")
    _validation(summary)
    if share := summary["unknown_share"]:
        notify(
            "It answers `unknown` for specimens that are unlike those in training. "
            f"Up to {share:.0%} of the specimens of its own taxa get that answer too."
        )
    if target := summary["target_precision"]:
        notify(
            f"The threshold aims at a precision of {target:g} on specimens like these. New sites, "
            "seasons, cameras or taxa will lower it: have an expert check a few of each batch."
        )


def describe_model(summary: Summary) -> None:
    settings = {name: format_value(value) for name, value in summary["params"].items()}
    prepared = parameters_of(Extraction).keys()
    share, target = summary["unknown_share"], summary["target_precision"]
    lines = [
        f"{Path(summary['model']).name}: {_what(summary)}",
        f"Preprocessing: {' '.join(f'{n}={v}' for n, v in settings.items() if n in prepared)}",
        f"Parameters: {' '.join(f'{n}={v}' for n, v in settings.items() if n not in prepared)}",
        f"Target precision: {target or 'none'}. Known specimens that may be called unknown: "
        f"{percent(share) if share else 'none'}.",
    ]
    if summary["inputs"]:
        lines.append(f"Input columns: {', '.join(summary['inputs'])}.")
    print(*map(printable, lines), sep="\n")
    _validation(summary)
    print_table(
        summary["taxa"],
        Taxon=lambda row: row["taxon"],
        Specimens=lambda row: str(row["specimens"] or ""),
        Precision=lambda row: percent(row["precision"]),
        Recall=lambda row: percent(row["recall"]),
        Lineage=lambda row: ", ".join(row["lineage"].values()),
    )
    if summary["taxa"][0]["specimens"] is None:
        notify("An earlier harness trained it. Training it again adds each taxon's figures.")


def _what(summary: Summary) -> str:
    run = summary["validation"]
    return printable(
        f"{summary['method']} on {run['dataset']} ({run['copy']}), {run['n_specimens']} specimens "
        f"of {len(summary['classes'])} classes."
    )


def _validation(summary: Summary) -> None:
    run, held_out = summary["validation"], summary["held_out"]
    score = "Cross-validated accuracy" if run["n_folds"] > 1 else "Accuracy on the test split"
    if len(compared := run.get("compared", [])) > 1:
        score += f", allowing for its being the best of {len(compared)}"
        print_table(
            compared,
            Method=lambda row: row["method"],
            Per_image=lambda row: percent(row["image_accuracy"]),
            Per_specimen=lambda row: percent(row["specimen_accuracy"]),
            Run=lambda row: row["id"][:8],
        )
    for words, own in (
        (score, run),
        ("The background alone, with nothing of the animal", run.get("control")),
        ("Chance, by always naming the commonest taxon", run.get("chance")),
    ):
        if own:
            source = f" (run {own['id'][:8]})" if "id" in own else ""
            levels = ((own[f"{unit}_accuracy"], unit) for unit in ("image", "specimen"))
            known = (f"{percent(value)} per {unit}" for value, unit in levels if value is not None)
            print(f"{words}: {', '.join(known)}{source}.")
    if missed := run.get("never_right"):
        print(printable(f"Never named rightly in this validation: {', '.join(missed)}."))
    rows = [("held out, all views", held_out["specimen"])] if summary["target_precision"] else []
    if rows and "image" in held_out and run["n_images"] > run["n_specimens"]:
        rows.append(("held out, one view", held_out["image"]))
    rows += [("test fold", summary["test"])] if "test" in summary else []
    print_table(
        rows,
        Specimens=lambda row: f"{row[1]['count']} {row[0]}",
        Accuracy=lambda row: percent(row[1]["accuracy"]),
        Threshold=lambda row: f"{row[1]['threshold']:.3f}" if row[1].get("threshold") else "",
        Answered=lambda row: percent(row[1]["answered"]),
        Precision=lambda row: percent(row[1]["precision"]),
    )
    if "against" in run:
        _against(printable(run["against"]["model"]), run["against"]["groups"])


def _against(old: str, groups: list[dict[str, Any]]) -> None:
    if not groups:
        print(f"{old} was trained on all these specimens, so the two cannot be compared.")
        return
    print(f"Beside {old}, on specimens that neither learned from:")
    print_table(
        groups,
        Taxa=lambda row: row["taxa"],
        Specimens=lambda row: str(row["specimens"]),
        Old=lambda row: percent(row["old_accuracy"]),
        New=lambda row: percent(row["new_accuracy"]),
        p=lambda row: f"{row['p_value']:.2g}",
    )
    notify(
        "Specimens that were reviewed as doubtful are hard for the old model, and favour the new."
    )
