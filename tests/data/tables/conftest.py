import csv
import io
import warnings

import openpyxl
import pytest

from harness.data.manifest import load_manifest
from harness.methods.dataset import Reading


@pytest.fixture
def read(tmp_path):
    """Reads a manifest from bytes, text, rows or a workbook. Its images need not exist."""

    def manifest(content, missing_ok=True, **reading):
        file = tmp_path / "list.csv"
        if isinstance(content, list):
            csv.writer(text := io.StringIO()).writerows(content)
            content = text.getvalue()
        if isinstance(content, openpyxl.Workbook):
            content.save(file := tmp_path / "list.xlsx")
        else:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = load_manifest(file, None, Reading(**reading), missing_ok=missing_ok)
        manifest.warnings = [str(warning.message) for warning in caught]
        return table

    return manifest
