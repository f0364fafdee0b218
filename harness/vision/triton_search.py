"""Exact neighbour search in two Triton kernels, which write one number for each chunk of points.

The first finds each query's least score in each chunk, on the tensor cores. The second visits a
query's chunks in that order, until none can hold a nearer point: about k of some thousands. Bytes
less 128 multiply as int8, so the sums are the CPU's integers. As in `_tiles`,

    score = |point|^2 - 2 * dot = squared distance - |query|^2.
"""

import torch
import triton
import triton.language as tl

from harness.parallel import spans

MOST_NEIGHBOURS = 1024
"""A query's best keys must fit in registers."""

CHUNK = 256
TILE = {"QUERIES": 128, "POINTS": 128, "CHUNKS": 32}  # the quickest on an H100
_USUAL_CHUNKS = 4096  # each other size would be compiled anew
_QUERIES_AT_ONCE = 1 << 14  # 256 MB of least scores
_BYTES = tl.constexpr(128)
_NEVER, _NO_KEY = tl.constexpr(2**31 - 1), tl.constexpr(2**63 - 1)


def merge_nearest(
    best: torch.Tensor,
    queries: torch.Tensor,
    barred: torch.Tensor,
    points: torch.Tensor,
    ids: torch.Tensor,
) -> None:
    """Merge `points` into `best`, each query's (k,) sorted keys. Both sides are rows of bytes."""
    k, held = best.shape[1], _split(points, CHUNK)
    n_chunks, sizes = len(held[0]) // CHUNK, {"WIDTH": held[0].shape[1], "CHUNK": CHUNK}
    with torch.cuda.device_of(best):
        for rows in spans(len(queries), _QUERIES_AT_ONCE):
            asked = _split(queries[rows], TILE["QUERIES"])
            least = ids.new_empty(len(asked[0]), n_chunks)
            both = least, *asked, *held, len(least), n_chunks
            tiles = len(least) // TILE["QUERIES"], triton.cdiv(n_chunks, TILE["CHUNKS"])
            least_scores[tiles](*both, **sizes, **TILE)
            merge_chunks[(rows.stop - rows.start,)](
                *both,
                best[rows],
                barred[rows],
                ids,
                k,
                **sizes,
                CHUNKS=max(_USUAL_CHUNKS, triton.next_power_of_2(n_chunks)),
                SLOTS=max(2, triton.next_power_of_2(k)),
            )
    best.copy_(best.sort().values)


def _split(rows: torch.Tensor, multiple: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The descriptors less 128 as int8, and int32 (3, n): x, y and the squared length.

    Both are padded to whole tiles, with rows that are too far to match anything.
    """
    count, width = len(rows), rows.shape[1] - 4
    padded = count + -count % multiple
    values = rows.new_zeros(padded, width + -width % _BYTES.value, dtype=torch.int8)
    values[:count, :width] = (rows[:, :-4] ^ 128).view(torch.int8)
    places = rows[:, -4:].contiguous().view(torch.int16).int()
    facts = places.new_zeros(3, padded)
    facts[2] = values.short().square_().sum(1, dtype=torch.int32)
    facts[:2, :count] = places.T
    facts[2, :count] += places.square().sum(1)
    facts[2, count:] = _NEVER.value
    return values, facts


@triton.jit(do_not_specialize=["n_chunks"])  # type: ignore[untyped-decorator]
def least_scores(
    least_at: tl.tensor,
    queries_at: tl.tensor,
    query_facts_at: tl.tensor,
    points_at: tl.tensor,
    point_facts_at: tl.tensor,
    n_queries: int,
    n_chunks: int,
    WIDTH: tl.constexpr,
    CHUNK: tl.constexpr,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
    CHUNKS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    across = -2 * tl.load(query_facts_at + rows)[:, None]
    down = -2 * tl.load(query_facts_at + n_queries + rows)[:, None]
    n_points, first = n_chunks * CHUNK, tl.program_id(1) * CHUNKS * CHUNK
    least = tl.full((QUERIES,), _NEVER, tl.int32)
    for start in range(first, tl.minimum(first + CHUNKS * CHUNK, n_points), POINTS):
        columns = start + tl.arange(0, POINTS)
        dots = tl.zeros((QUERIES, POINTS), tl.int32)
        for byte in range(0, WIDTH, _BYTES):
            part = byte + tl.arange(0, _BYTES)
            left = tl.load(queries_at + rows[:, None] * WIDTH + part[None, :])
            right = tl.load(points_at + columns[None, :] * WIDTH + part[:, None])
            dots = tl.dot(left, right, dots, out_dtype=tl.int32)
        scores = tl.load(point_facts_at + 2 * n_points + columns)[None, :] - 2 * dots
        scores += across * tl.load(point_facts_at + columns)[None, :]
        scores += down * tl.load(point_facts_at + n_points + columns)[None, :]
        least = tl.minimum(tl.where(start % CHUNK == 0, _NEVER, least), tl.min(scores, 1))
        ends_chunk = (start + POINTS) % CHUNK == 0
        tl.store(least_at + rows * n_chunks + start // CHUNK, least, mask=ends_chunk)


@triton.jit(do_not_specialize=["n_chunks", "k"])  # type: ignore[untyped-decorator]
def merge_chunks(
    least_at: tl.tensor,
    queries_at: tl.tensor,
    query_facts_at: tl.tensor,
    points_at: tl.tensor,
    point_facts_at: tl.tensor,
    n_queries: int,
    n_chunks: int,
    best_at: tl.tensor,
    barred_at: tl.tensor,
    ids_at: tl.tensor,
    k: int,
    WIDTH: tl.constexpr,
    CHUNK: tl.constexpr,
    CHUNKS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    row, n_points = tl.program_id(0), n_chunks * CHUNK
    x, y = tl.load(query_facts_at + row), tl.load(query_facts_at + n_queries + row)
    length = tl.load(query_facts_at + 2 * n_queries + row)
    skip_from, skip_to = tl.load(barred_at + 2 * row), tl.load(barred_at + 2 * row + 1)
    # The keys are unsorted here. A spare slot holds -1, so it is never the worst.
    slots, chunks = tl.arange(0, SLOTS), tl.arange(0, CHUNKS)
    best = tl.load(best_at + row * k + slots, mask=slots < k, other=-1)
    worst = tl.max(best, 0)
    limit = (worst >> 32).to(tl.int32) - length
    bounds = tl.load(least_at + row * n_chunks + chunks, mask=chunks < n_chunks, other=_NEVER)
    bound = tl.min(bounds, 0)

    while bound <= limit:  # a tie may have a lower id
        chunk = tl.min(tl.where(bounds == bound, chunks, CHUNKS), 0)
        columns = chunk * CHUNK + tl.arange(0, CHUNK)
        dots = x * tl.load(point_facts_at + columns)
        dots += y * tl.load(point_facts_at + n_points + columns)
        for byte in range(0, WIDTH, _BYTES):
            part = byte + tl.arange(0, _BYTES)[None, :]
            query = tl.load(queries_at + row * WIDTH + part).to(tl.int32)
            dots += tl.sum(query * tl.load(points_at + columns[:, None] * WIDTH + part), 1)
        scores = tl.load(point_facts_at + 2 * n_points + columns) - 2 * dots
        ids = tl.load(ids_at + columns, mask=scores <= limit, other=0)
        is_open = (scores <= limit) & ((ids < skip_from) | (ids >= skip_to))
        keys = tl.where(is_open, (scores.to(tl.int64) + length) << 32 | ids, _NO_KEY)
        key = tl.min(keys, 0)
        while key < worst:
            best = tl.where(slots == tl.min(tl.where(best == worst, slots, SLOTS), 0), key, best)
            keys = tl.where(keys == key, _NO_KEY, keys)
            key, worst = tl.min(keys, 0), tl.max(best, 0)
        limit = (worst >> 32).to(tl.int32) - length
        bounds = tl.where(chunks == chunk, _NEVER, bounds)
        bound = tl.min(bounds, 0)

    tl.store(best_at + row * k + slots, best, mask=slots < k)
