"""What a run is called: its method, and how it departs from that method's defaults."""

from collections import Counter
from collections.abc import Sequence

from harness.methods.parameters import format_value, tuned_values
from harness.store.records import Run


def settings(runs: Sequence[Run]) -> list[str]:
    """Of runs that differ only in their seed. A tuned setting has the values that folds chose."""
    spec, texts = runs[0].spec, []
    choices = [fold.choices for run in runs for fold in run.folds]
    for name in spec.changed:
        value = format_value(spec.params[name])
        chosen = Counter(format_value(each[name]) for each in choices if name in each)
        if chosen and (offered := tuned_values(spec.params[name])):
            likeliest_first = "/".join(text for text, _ in chosen.most_common())
            value = f"{likeliest_first} (tuned from {','.join(map(format_value, offered))})"
        texts.append(f"{name}={value}")
    return texts
