"""How `predict` reads a folder, without running a model."""

from types import SimpleNamespace

import pytest

from harness.data.specimen_rules import NAMED
from harness.identify.batch import read_batch


def trained(rule, most_views=2, **more):
    return SimpleNamespace(training={"specimen_rule": rule, "most_views": most_views, **more})


@pytest.mark.parametrize("rule", [NAMED, "folder"])
@pytest.mark.parametrize(
    ("folder", "specimen"),
    [("Cal_{n}/", "Cal_{n}"), ("{n}/", "{n}"), ("", "Cal_{n}")],
)
def test_named_photographs_are_grouped_within_their_sample(
    tmp_path, write_image, rule, folder, specimen
):
    for n, view in [(22, 1), (22, 2), (23, 1)]:
        write_image(tmp_path / f"new/creek/{folder}Cal_{{n}}-specimen-i00{view}.jpg".format(n=n))
    photos = read_batch(tmp_path / "new", None, trained(rule))
    assert [(photo.sample, photo.specimen) for photo in photos] == [
        ("creek", f"creek/{specimen}".format(n=n)) for n in (22, 22, 23)
    ]
