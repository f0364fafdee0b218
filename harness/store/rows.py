"""Between records and table rows."""

from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from harness.store.packing import pack, unpack
from harness.store.records import Board, FoldResult, Phase, Run, RunSpec
from harness.store.tables import BoardRow, FoldRow, RunRow, StageRow

_BOARD_COLUMNS = ("id", "dataset", "copy")
_PLAIN_FOLD_FIELDS = ("fold", "seconds", "peak_bytes", "choices", "provenance", "finished")


def board_row(board: Board) -> BoardRow:
    samples = dict(vars(board))
    return BoardRow(**{name: samples.pop(name) for name in _BOARD_COLUMNS}, samples=pack(samples))


def fold_row(run_id: str, result: FoldResult, scores: bytes) -> FoldRow:
    return FoldRow(
        run_id=run_id,
        **{name: getattr(result, name) for name in _PLAIN_FOLD_FIELDS},
        predicted=pack(result.predicted),
        scores=scores,
        stages=[StageRow(position=i, **asdict(stage)) for i, stage in enumerate(result.stages)],
    )


def ensure_run(session: Session, spec: RunSpec, board: Board) -> None:
    if session.scalar(select(BoardRow.id).filter_by(id=board.id)) is None:
        session.add(board_row(board))
        session.flush()
    if session.scalar(select(RunRow.id).filter_by(id=spec.id)) is None:
        session.add(RunRow(board_id=board.id, **asdict(spec)))
        session.flush()


def read_board(row: BoardRow) -> Board:
    return Board(row.id, row.dataset, row.copy, **unpack(row.samples))


def read_run(row: RunRow, board: Board) -> Run:
    folds = [
        FoldResult(
            **{name: getattr(fold, name) for name in _PLAIN_FOLD_FIELDS},
            predicted=unpack(fold.predicted),
            stages=[Phase(**_columns(Phase, stage)) for stage in fold.stages],
        )
        for fold in row.folds
    ]
    errors = {failure.fold: failure.error for failure in row.failures}
    return Run(RunSpec(**_columns(RunSpec, row)), board, folds, errors)


def _columns(record: type[Phase | RunSpec], row: object) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(record)}
