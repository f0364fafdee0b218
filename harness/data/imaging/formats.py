"""Which files are images. A suffix says that a file is meant as one; its content, of what kind."""

import re
from pathlib import Path
from typing import BinaryIO


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


IMAGE_SUFFIXES = _suffixes(
    "jpg jpeg jpe jfif mpo png apng tif tiff btf bmp gif webp avif "
    "jp2 j2k j2c jpc jpf jpx pnm pbm pgm ppm pfm"
)
HEIC_SUFFIXES = _suffixes("heic heif hif")
RAW_SUFFIXES = _suffixes("3fr arw cr2 cr3 crw dng nef nrw orf pef raf raw rw2 srw x3f")

RAW = "camera RAW"
# How each format's files begin. The first match counts.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    RAW: rb"II\*\0.{4}CR\x02|IIR[OS]|IIU\0|FUJIFILMCCD-RAW|FOVb|.{4}ftypcrx |.{6}HEAPCCDR",
    "TIFF": rb"II[*+]\0|MM\0[*+]|II\0\*|MM\*\0",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(avi[fs]|m[is]f1(.{4}){1,6}avi[fs])",
    "HEIC": rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "PNM": rb"P[1-6f]\s+[#\d]",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "JPEG XR": rb"II\xbc\x01",
    "Photoshop": rb"8BPS\0",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "Netpbm PAM or colour PFM": rb"P7\n|PF\n\d",
    "FITS": rb"SIMPLE  =",
    "Zeiss CZI": rb"ZISRAWFILE",
    "Nikon ND2": rb"\xda\xce\xbe\x0a",
    "DICOM": rb".{128}DICM",
}
_SIGNATURE_BYTES = 132
_PATTERNS = {name: re.compile(start, re.DOTALL) for name, start in _SIGNATURES.items()}

READABLE_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WebP", "AVIF", "JPEG 2000", "PNM")
"""HEIC is read as well where its extra is installed."""


def format_of(file: BinaryIO) -> str | None:
    """The image format of an open file, which is left at its start, or None if it has none."""
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(start)), None)


def image_format(path: Path) -> str | None:
    """The image format that a file's first bytes show, whatever its name.

    Returns:
        One of `READABLE_FORMATS`, the name of another image format such as "JPEG XL", or None
        for a file that is no image or cannot be opened.
    """
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    try:
        with path.open("rb") as file:
            return format_of(file)
    except OSError:
        return None
