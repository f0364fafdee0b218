"""Exact neighbour search as one Triton kernel, which never writes a distance to memory.

A program keeps a tile of queries and their best keys, and walks over all the points. Bytes less
128 multiply as int8, so the sums are the CPU's integers. As in `_tiles`,

    score = |point|^2 - 2 * dot = squared distance - |query|^2.
"""

import torch
import triton
import triton.language as tl

MOST_NEIGHBOURS = 64
"""Beyond this, the best keys of a tile would not fit in registers."""

TILE = {"QUERIES": 64, "POINTS": 64, "BYTES": 128}
_NEVER = tl.constexpr(2**31 - 1)


def merge_nearest(
    best: torch.Tensor,
    queries: torch.Tensor,
    barred: torch.Tensor,
    points: torch.Tensor,
    ids: torch.Tensor,
) -> None:
    """Merge `points` into `best`, each query's (k,) sorted keys. Both sides are rows of bytes."""
    k = best.shape[1]
    with torch.cuda.device_of(best):
        nearest_keys[(triton.cdiv(len(queries), TILE["QUERIES"]),)](
            best,
            *_split(queries),
            barred,
            *_split(points),
            ids,
            len(queries),
            len(points),
            k,
            WIDTH=queries.shape[1] - 4,
            SLOTS=max(2, triton.next_power_of_2(k)),
            **TILE,
        )
    best.copy_(best.sort().values)


def _split(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The descriptors less 128 as int8, and int32 (3, n): x, y and the squared length."""
    values = (rows[:, :-4] ^ 128).contiguous().view(torch.int8)
    places = rows[:, -4:].contiguous().view(torch.int16).int()
    lengths = values.short().square_().sum(1, dtype=torch.int32) + places.square().sum(1)
    return values, torch.stack([*places.T, lengths.int()])


@triton.jit  # type: ignore[untyped-decorator]
def nearest_keys(
    best_at: tl.tensor,
    queries_at: tl.tensor,
    query_facts_at: tl.tensor,
    barred_at: tl.tensor,
    points_at: tl.tensor,
    point_facts_at: tl.tensor,
    ids_at: tl.tensor,
    n_queries: int,
    n_points: int,
    k: int,
    WIDTH: tl.constexpr,
    SLOTS: tl.constexpr,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
    BYTES: tl.constexpr,
) -> None:
    # Rows past the end repeat the last query, and are not stored.
    wanted = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    rows, slots = tl.minimum(wanted, n_queries - 1), tl.arange(0, SLOTS)[None, :]
    query_x = tl.load(query_facts_at + rows)[:, None]
    query_y = tl.load(query_facts_at + n_queries + rows)[:, None]
    query_length = tl.load(query_facts_at + 2 * n_queries + rows)
    skip_from, skip_to = tl.load(barred_at + 2 * rows), tl.load(barred_at + 2 * rows + 1)
    # The keys are unsorted here. A spare slot holds -1, so it is never the worst.
    best = tl.load(best_at + rows[:, None] * k + slots, mask=slots < k, other=-1)
    worst = tl.max(best, 1)
    limit = (worst >> 32).to(tl.int32) - query_length

    for first in range(0, n_points, POINTS):
        columns = first + tl.arange(0, POINTS)
        is_point = columns < n_points
        point_x = tl.load(point_facts_at + columns, mask=is_point, other=0)[None, :]
        point_y = tl.load(point_facts_at + n_points + columns, mask=is_point, other=0)[None, :]
        lengths = tl.load(point_facts_at + 2 * n_points + columns, mask=is_point, other=_NEVER)
        dots = query_x * point_x + query_y * point_y
        for start in range(0, WIDTH, BYTES):
            part = start + tl.arange(0, BYTES)
            left_at = queries_at + rows[:, None] * WIDTH + part[None, :]
            right_at = points_at + columns[None, :] * WIDTH + part[:, None]
            left = tl.load(left_at, mask=part[None, :] < WIDTH, other=0)
            right = tl.load(right_at, mask=is_point[None, :] & (part[:, None] < WIDTH), other=0)
            dots = tl.dot(left, right, dots, out_dtype=tl.int32)
        scores = lengths[None, :] - 2 * dots
        least = tl.min(scores, 1)

        # Most tiles hold nothing nearer. The others give up one point a query at each turn.
        while tl.max((least <= limit).to(tl.int32), 0) > 0:
            ids = tl.load(ids_at + columns, mask=is_point, other=_NEVER)[None, :]
            found = tl.min(tl.where(scores == least[:, None], ids, _NEVER), 1)
            key = (least.to(tl.int64) + query_length) << 32 | found
            is_kept = (least <= limit) & (key < worst) & ((found < skip_from) | (found >= skip_to))
            worst_slot = tl.min(tl.where(best == worst[:, None], slots, SLOTS), 1)
            best = tl.where(is_kept[:, None] & (slots == worst_slot[:, None]), key[:, None], best)
            worst = tl.max(best, 1)
            limit = (worst >> 32).to(tl.int32) - query_length
            scores = tl.where(ids == found[:, None], _NEVER, scores)
            least = tl.min(scores, 1)

    is_stored = (wanted < n_queries)[:, None] & (slots < k)
    tl.store(best_at + rows[:, None] * k + slots, best, mask=is_stored)
