import pytest

from harness import HarnessError


def text(label):
    return f"path,label,specimen\r\na.jpg,{label},1\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["№5", "Ø", "蜉蝣", "Ã©"])
def test_unicode_is_read_as_it_is_and_without_a_word(read, encoding, label):
    assert read(text(label).encode(encoding)).samples[0].label == label
    assert read.warnings == []


def test_a_file_that_is_not_unicode_shows_a_cell_and_names_the_option(read):
    assert read(text("Bäche").encode("cp1252")).samples[0].label == "Bäche"
    [warning] = read.warnings
    assert "'Bäche'" in warning
    assert "--encoding" in warning


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("cp1250", "Šídlo ř"), ("cp1251", "Ручейник"), ("mac-roman", "Éphémère"), ("utf-16-le", "ä")],
)
def test_a_named_encoding_is_used(read, encoding, label):
    assert read(text(label).encode(encoding), encoding=encoding).samples[0].label == label
    assert read.warnings == []


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        (text("Éphémère").encode("mac-roman"), None, "not text in UTF-8.*--encoding"),
        (text("a").encode("utf-16-le"), None, "not text in UTF-8.*--encoding"),
        (text("a").encode("utf-32"), None, "not text in UTF-8.*--encoding"),
        (text("Bäche").encode("cp1252"), "utf-8", "line 2 has the byte 0xE4"),
        (text("a").encode(), "klingon", "no text encoding 'klingon'"),
        (text("a").encode(), "base64", "no text encoding 'base64'"),
        (b"\xef\xbb\xbf", None, "is empty"),
    ],
)
def test_other_bytes_are_refused(read, data, encoding, cause):
    with pytest.raises(HarnessError, match=cause):
        read(data, encoding=encoding)
