"""What passes between a command and its worker: length-prefixed state, never pickle."""

import io
from collections.abc import Iterator
from typing import IO, Any

from harness.state.saving import read_state, write_state


def send(stream: IO[bytes], kind: str, content: object) -> None:
    body = io.BytesIO()
    write_state((kind, content), body)
    stream.write(len(body.getbuffer()).to_bytes(8) + body.getvalue())
    stream.flush()


def receive(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Each (kind, content), until the stream ends or breaks off."""
    while len(header := stream.read(8)) == 8:
        body = stream.read(int.from_bytes(header))
        if len(body) < int.from_bytes(header):
            return
        yield read_state(io.BytesIO(body))
