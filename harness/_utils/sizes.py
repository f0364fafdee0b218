"""Sizes as people read them."""


def format_bytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 9.995e8 else f"{count / 1e6:.0f} MB"
