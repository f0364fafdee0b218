"""Stable digests of plain values, for identities and cache keys."""

import hashlib
import json


def digest(*parts: object) -> str:
    """32 hex digits that depend on the JSON value of `parts` alone."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
