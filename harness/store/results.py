"""Reading and writing runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from harness import locations
from harness.errors import HarnessError, some
from harness.names import plain_name
from harness.store.connection import Database
from harness.store.packing import pack, pack_scores, unpack, unpack_scores
from harness.store.records import Board, ClassScores, FoldResult, Run, RunSpec, Stage
from harness.store.tables import BoardRow, FailureRow, FoldRow, RunRow, StageRow


class Store:
    """A results database. It is created by the first write, never by a read."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path).expanduser().absolute() if path else locations.database()
        self.database = Database(self.path)

    def datasets(self) -> list[str]:
        """The names of the datasets that have runs."""
        if not self.path.exists():
            return []
        with self._session() as session:
            return sorted(session.scalars(select(BoardRow.dataset).distinct()))

    def runs(self, dataset: str | None = None) -> list[Run]:
        names = [
            n for n in self.datasets() if dataset is None or plain_name(n) == plain_name(dataset)
        ]
        return self._load(BoardRow.dataset.in_(names))

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._load(RunRow.id == run_id)), None)

    def find(self, id_start: str) -> Run:
        """The one run whose id starts so."""
        found = self._load(RunRow.id.startswith(id_start, autoescape=True))
        if len(found) == 1:
            return found[0]
        if found:
            ids = some([run.id for run in found])
            raise HarnessError(f"Several runs start with {id_start!r}: {ids}. Give more of the id.")
        raise HarnessError(
            f"There is no run {id_start!r} in {self.path}. `harness leaderboard` lists the ids."
        )

    def scores(self, run_id: str, fold: int) -> ClassScores:
        """A row for each of the fold's test images, in the order of `Board.folds`."""
        with self._session() as session:
            row = session.get(FoldRow, (run_id, fold))
            if row is None:
                raise HarnessError(f"The run {run_id} has no result for fold {fold}.")
            return unpack_scores(row.scores)

    def add_fold(
        self, spec: RunSpec, board: Board, result: FoldResult, scores: ClassScores
    ) -> None:
        """Record a finished fold, in place of any earlier result or failure of it."""
        row = FoldRow(
            run_id=spec.id,
            **{name: getattr(result, name) for name in _PLAIN_FOLD_FIELDS},
            predicted=pack(result.predicted),
            scores=pack_scores(scores),
            stages=[StageRow(position=i, **asdict(stage)) for i, stage in enumerate(result.stages)],
        )
        with self._session(write=True) as session:
            _ensure_run(session, spec, board)
            for table in (StageRow, FoldRow, FailureRow):
                session.execute(delete(table).filter_by(run_id=spec.id, fold=result.fold))
            session.add(row)

    def add_failure(self, spec: RunSpec, board: Board, fold: int, error: str) -> None:
        """Record why a fold failed. An earlier result of it stands."""
        with self._session(write=True) as session:
            _ensure_run(session, spec, board)
            if session.get(FoldRow, (spec.id, fold)) is None:
                session.merge(FailureRow(run_id=spec.id, fold=fold, error=error))

    @contextmanager
    def _session(self, *, write: bool = False) -> Iterator[Session]:
        with self.database.transaction(write=write) as connection, Session(connection) as session:
            yield session
            session.flush()

    def _load(self, condition: ColumnElement[bool]) -> list[Run]:
        if not self.path.exists():
            return []
        with self._session() as session:
            rows = session.scalars(
                select(RunRow).join(BoardRow).where(condition).order_by(RunRow.id)
            ).all()
            boards = {i: _board(session.get_one(BoardRow, i)) for i in {r.board_id for r in rows}}
            return [_run(row, boards[row.board_id]) for row in rows]


_BOARD_COLUMNS = ("id", "dataset", "copy")
_PLAIN_FOLD_FIELDS = ("fold", "seconds", "peak_bytes", "choices", "provenance", "finished")


def _ensure_run(session: Session, spec: RunSpec, board: Board) -> None:
    if session.get(BoardRow, board.id) is None:
        samples = dict(vars(board))
        session.add(BoardRow(**{n: samples.pop(n) for n in _BOARD_COLUMNS}, samples=pack(samples)))
        session.flush()
    if session.scalar(select(RunRow.id).filter_by(id=spec.id)) is None:
        session.add(RunRow(board_id=board.id, **asdict(spec)))
        session.flush()


def _board(row: BoardRow) -> Board:
    return Board(row.id, row.dataset, row.copy, **unpack(row.samples))


def _run(row: RunRow, board: Board) -> Run:
    folds = [
        FoldResult(
            **{name: getattr(fold, name) for name in _PLAIN_FOLD_FIELDS},
            predicted=unpack(fold.predicted),
            stages=[Stage(**_columns(Stage, stage)) for stage in fold.stages],
        )
        for fold in row.folds
    ]
    errors = {failure.fold: failure.error for failure in row.failures}
    return Run(RunSpec(**_columns(RunSpec, row)), board, folds, errors)


def _columns(record: type[Stage | RunSpec], row: object) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(record)}
