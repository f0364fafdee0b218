import functools
import hashlib
import http.server
import io
import json
import shutil
import struct
import tarfile
import threading
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pooch
import pytest

import harness
from harness_datasets.caltech101 import Caltech101
from harness_datasets.finbenthic29 import FinBenthic29


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tar_of(files, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        if link:
            member = tarfile.TarInfo("link")
            member.type, member.linkname = tarfile.SYMTYPE, link
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def rar_of(files):
    """RAR 4, stored without compression."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, len(body) + 7) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    parts = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for name, content in files.items():
        size, checksum = len(content), zlib.crc32(content)
        fields = struct.pack(
            "<IIBIIBBHI", size, size, 3, checksum, 0x21000000, 20, 0x30, len(name), 0o100644
        )
        parts += [block(0x74, 0x8000, fields + name.encode()), content]
    return b"".join([*parts, block(0x7B, 0x4000, b"")])


@pytest.fixture
def photos(tmp_path, write_image):
    names = [f"101_ObjectCategories/{c}/image_{n}.jpg" for c in ("ant", "cup") for n in range(2)]
    return {name: write_image(tmp_path / "source" / name).read_bytes() for name in names}


@pytest.fixture
def nested(photos):
    inner = "caltech-101/101_ObjectCategories.tar.gz"
    return zip_of({inner: tar_of(photos), "__MACOSX/caltech-101/._x.tar.gz": b"clutter"})


@pytest.fixture
def mishaps(monkeypatch):
    """What the server does to the next requests: a status, or "cut". Pauses are only noted."""
    planned = SimpleNamespace(answers=[], pauses=[])
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=planned.pauses.append))
    return planned


@pytest.fixture
def site(tmp_path, monkeypatch, mishaps):
    """A loopback server's folder and address. Like GitHub, it gives no length for a .tar.gz."""
    folder = tmp_path / "site"
    folder.mkdir()

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_header(self, name, value):
            if name != "Content-Length" or not self.path.endswith(".tar.gz"):
                super().send_header(name, value)

        def do_GET(self):
            if not mishaps.answers:
                super().do_GET()
            elif (answer := mishaps.answers.pop(0)) == "cut":
                self.send_response(200)
                self.send_header("Content-Length", str(1 << 20))
                self.end_headers()
                self.wfile.write(bytes(1 << 17))
            else:
                self.send_error(answer)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture
def publisher(site, monkeypatch, nested):
    """The folder of the server, which Caltech-101's download is pointed at."""
    (site.folder / "caltech-101.zip").write_bytes(nested)
    url, checksum = f"{site.url}/caltech-101.zip", f"sha256:{hashlib.sha256(nested).hexdigest()}"
    monkeypatch.setattr(
        Caltech101, "downloads", [replace(Caltech101.downloads[0], url=url, checksum=checksum)]
    )
    return site.folder


@pytest.fixture
def repository(site, monkeypatch):
    """Serves a Train folder among other files, as GitHub packs a commit, for finbenthic29."""
    item = FinBenthic29.downloads[0]
    monkeypatch.setattr(FinBenthic29, "downloads", [replace(item, url=f"{site.url}/moved")])
    top = f"cnn-{item.filename.removesuffix('.tar.gz')}"
    others = {
        "Train/trainVectors.txt": b"0.1 0.2",
        "Validation/valLbls.csv": b"1\n1\n",
        "Validation/ValidationImages/Image1.jpg": b"x",
        "Test/TestImages/Image1.jpg": b"x",
        "vectors.zip": b"not even a zip",
    }

    def serve(train, spoil=lambda packed: packed):
        files = {f"{top}/data/{name}": content for name, content in (train | others).items()}
        (site.folder / item.filename).write_bytes(spoil(tar_of(files, link="README.md")))

    return serve


@pytest.fixture
def train(repository, tmp_path, write_image, monkeypatch):
    """A small Train folder, whose content finbenthic29 is told to expect."""
    names = [f"Train/TrainImages/Image{n}.jpg" for n in range(1, 13)]
    files = {name: write_image(tmp_path / name).read_bytes() for name in names}
    files["Train/trainLbls.csv"] = b"1\n" * 6 + b"2\n" * 6
    listed = "".join(f"{hashlib.sha256(files[n]).hexdigest()}  {n}\n" for n in sorted(files))
    content = f"sha256:{hashlib.sha256(listed.encode()).hexdigest()}"
    item = replace(FinBenthic29.downloads[0], content=content)
    monkeypatch.setattr(FinBenthic29, "downloads", [item])
    return files


def installed(home):
    return sorted(path.name for path in (home / "data").rglob("*") if path.is_file())


def test_fetch_checks_unpacks_and_is_not_repeated(cli, publisher, home):
    first = cli("data fetch caltech101")
    assert "4 images of 2 classes" in first.out
    assert "caltech-101.zip" in first.err
    assert installed(home) == ["image_0.jpg"] * 2 + ["image_1.jpg"] * 2
    (publisher / "caltech-101.zip").unlink()
    assert cli("data fetch caltech101").out == first.out


def test_fetch_from_a_mirror_without_a_checksum(cli, publisher, monkeypatch):
    site = Caltech101.downloads[0].url.rpartition("/")[0]
    moved = replace(Caltech101.downloads[0], url=f"{site}/moved.zip", checksum=None)
    monkeypatch.setattr(Caltech101, "downloads", [moved])
    assert cli("data fetch caltech101").refused("HTTP 404", "--mirror")
    fetched = cli("data fetch caltech101 --mirror", site)
    assert fetched.status == 0
    assert "unverified" in fetched.err


@pytest.mark.parametrize(
    ("content", "phrase"),
    [(b"PK other bytes", "wrong checksum"), (b"\n<!DOCTYPE html>", "web page")],
)
def test_a_bad_download_leaves_nothing(cli, publisher, home, content, phrase):
    (publisher / "caltech-101.zip").write_bytes(content)
    assert cli("data fetch caltech101").refused(phrase, "harness data import")
    assert installed(home) == []


def test_a_download_that_breaks_off_is_tried_again_after_a_pause(cli, publisher, mishaps, home):
    mishaps.answers += ["cut", 503]
    fetched = cli("data fetch caltech101")
    assert (fetched.status, mishaps.pauses, len(installed(home))) == (0, [1, 2], 4)


@pytest.mark.parametrize("answer", ["cut", 403])
def test_a_download_is_not_tried_for_ever(cli, publisher, mishaps, home, answer):
    mishaps.answers += [answer] * 4
    failed = cli("data fetch caltech101")
    assert (failed.status, mishaps.pauses, installed(home)) == (2, [1, 2, 3], [])
    assert "Cannot download" in failed.err


def test_a_dataset_without_an_address_says_how_to_get_it(cli):
    assert cli("data fetch ept54").refused("Oregon State", "harness data import ept54")


@pytest.mark.parametrize("command", ["run --method ldc --dataset ept54", "data fetch ept54"])
def test_without_ept54_the_commands_for_the_nearest_dataset_are_given(cli, command):
    assert cli(command).refused(
        "Oregon State",
        "harness data fetch finbenthic29\n",
        "harness run --method ldc --dataset finbenthic29\n",
    )


def test_only_the_files_to_keep_are_installed(cli, site, repository, train, home):
    repository(dict(reversed(train.items())))
    fetched = cli("data fetch finbenthic29 --mirror", site.url)
    assert "12 images of 2 classes" in fetched.out
    assert "unverified" not in fetched.err
    found = {path: path.read_bytes() for path in (home / "data").rglob("*") if path.is_file()}
    assert found == {home / "data/finbenthic29" / name: train[name] for name in train}


@pytest.mark.parametrize(
    "change",
    [
        {"Train/TrainImages/Image12.jpg": None},
        {"Train/TrainImages/Image12.jpg": b"another picture"},
        {"Train/TrainImages/Image13.jpg": b"one too many"},
        {"Train/trainLbls.csv": b"2\n" * 6 + b"1\n" * 6},
        {"Train/trainLbls.csv": None},
    ],
)
def test_wrong_or_incomplete_content_leaves_nothing(cli, site, repository, train, home, change):
    repository({name: content for name, content in (train | change).items() if content})
    refusal = cli("data fetch finbenthic29 --mirror", site.url)
    assert refusal.refused("wrong or incomplete content", "discarded")
    assert installed(home) == []
    assert not (home / "data/finbenthic29").exists()


def test_an_archive_that_was_cut_short_does_not_spoil_the_next_fetch(
    cli, site, repository, train, home
):
    repository(train, spoil=lambda packed: packed[: len(packed) // 2])
    assert cli("data fetch finbenthic29 --mirror", site.url).refused("Cannot unpack", "discarded")
    assert installed(home) == []
    repository(train)
    assert cli("data fetch finbenthic29 --mirror", site.url).status == 0


def test_the_real_images_are_fetched_onto_the_shipped_boards(site, repository, real_data):
    folder = real_data("finbenthic29")
    files = filter(Path.is_file, (folder / "Train").rglob("*"))
    repository({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})
    assert harness.fetch_dataset("finbenthic29", mirror=site.url).n_images == 5830
    results = Path(__file__).parents[2] / "leaderboard/results/finbenthic29.json"
    shipped = {run["board"] for run in json.loads(results.read_bytes())["runs"]}
    assert shipped == {
        harness.load_benchmark("finbenthic29", protocol=protocol).board_id
        for protocol in ("aligned", "open-set", "5-shot")
    }


@pytest.mark.parametrize("pack", [zip_of, tar_of, rar_of, None])
def test_import_copies_every_byte(cli, photos, tmp_path, home, pack):
    if pack is rar_of and not shutil.which("bsdtar"):
        pytest.skip("needs bsdtar")
    source = tmp_path / "source"
    if pack:
        source = tmp_path / "download"
        source.write_bytes(pack(photos))
    assert cli("data import caltech101", source).status == 0
    assert {name: (home / "data/caltech101" / name).read_bytes() for name in photos} == photos
    assert source.exists()
    assert cli("data import caltech101", source).refused("already holds files")


def test_flowers17s_splits_are_taken_from_beside_its_archive(cli, real_data, tmp_path, home):
    flowers = real_data("flowers17")
    shutil.copyfile(flowers / "datasplits.mat", tmp_path / "datasplits.mat")
    image = "jpg/image_0001.jpg"
    (tmp_path / "17flowers.tgz").write_bytes(tar_of({image: (flowers / image).read_bytes()}))
    assert cli("data import flowers17", tmp_path / "17flowers.tgz").status == 0
    assert installed(home) == ["datasplits.mat", "image_0001.jpg"]


@pytest.mark.parametrize("pack", [zip_of, tar_of, lambda files: zip_of({"in.tgz": tar_of(files)})])
@pytest.mark.parametrize("name", ["../../../escaped", "..\\..\\escaped", "{tmp}/escaped"])
def test_nothing_is_unpacked_outside_the_folder(cli, photos, tmp_path, home, pack, name):
    (tmp_path / "bad.zip").write_bytes(pack(photos | {name.format(tmp=tmp_path): b"x"}))
    assert cli("data import caltech101", tmp_path / "bad.zip").refused("outside its folder")
    assert not list(tmp_path.rglob("*escaped"))
    assert installed(home) == []


def test_links_cut_files_and_other_datasets_are_refused(cli, photos, nested, tmp_path, home):
    for content, phrase in [
        (tar_of({"link/escaped": b"x"}, link=str(tmp_path)), "link"),
        (nested[:-30], "Cannot unpack"),
        (tar_of(photos)[:-6], "Cannot unpack"),
        (b"plain text", "not a zip"),
        (zip_of({"notes.txt": b"x"}), "no caltech101 images"),
    ]:
        (tmp_path / "bad.zip").write_bytes(content)
        assert cli("data import caltech101", tmp_path / "bad.zip").refused(phrase)
        assert installed(home) == []
