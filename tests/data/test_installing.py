import functools
import hashlib
import http.server
import io
import shutil
import struct
import tarfile
import threading
import zipfile
import zlib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.data import installing
from harness_datasets.caltech101 import Caltech101


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tar_of(files, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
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
    monkeypatch.setattr(installing, "time", SimpleNamespace(sleep=planned.pauses.append))
    return planned


@pytest.fixture
def publisher(tmp_path, monkeypatch, nested, mishaps):
    """The folder of a loopback server, which Caltech-101's download is pointed at."""
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "caltech-101.zip").write_bytes(nested)

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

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
        url = f"http://127.0.0.1:{server.server_port}/caltech-101.zip"
        checksum = f"sha256:{hashlib.sha256(nested).hexdigest()}"
        monkeypatch.setattr(
            Caltech101, "downloads", [replace(Caltech101.downloads[0], url=url, checksum=checksum)]
        )
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield folder
        server.shutdown()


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
    assert (fetched.status, mishaps.pauses, len(installed(home))) == (0, [2, 10], 4)
    assert "broke off" in fetched.err


@pytest.mark.parametrize(("answers", "pauses"), [(["cut"] * 4, [2, 10, 30]), ([403], [])])
def test_a_download_is_not_tried_for_ever(cli, publisher, mishaps, home, answers, pauses):
    mishaps.answers += answers
    failed = cli("data fetch caltech101")
    assert (failed.status, mishaps.pauses, installed(home)) == (2, pauses, [])
    assert "Cannot download" in failed.err


def test_a_dataset_without_an_address_says_how_to_get_it(cli):
    assert cli("data fetch ept54").refused("Oregon State", "harness data import ept54")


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
