"""Reading and writing runs: the `Store`, and the rows that hold its records."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from harness import locations
from harness.errors import HarnessError, Problem
from harness.state.saving import StateError
from harness.store.board import Board, ClassScores
from harness.store.database import (
    BoardRow,
    Database,
    FailureRow,
    FoldRow,
    MeasuresRow,
    RunRow,
    StageRow,
)
from harness.store.measures import measure_fold
from harness.store.packing import (
    is_intact,
    pack,
    pack_answers,
    pack_scores,
    unpack,
    unpack_answers,
    unpack_scores,
)
from harness.store.records import FoldResult, Phase, Run, RunSpec
from harness.text import plain_name, some

_BOARD_COLUMNS = ("id", "dataset", "copy")
_PLAIN_FOLD_FIELDS = ("fold", "seconds", "peak_bytes", "choices", "provenance", "finished")
_OF_A_FOLD = (StageRow, MeasuresRow, FoldRow, FailureRow)
DAMAGED = "Its stored result is damaged. The same `harness run` command computes it again."


class DamagedScoresError(HarnessError):
    """A fold's stored scores cannot be read. Its predictions still can."""


class Store:
    """A results database. It is created by the first write, never by a read."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path).expanduser().absolute() if path else locations.database()
        self.database = Database(self.path)

    def datasets(self) -> list[str]:
        """The names of the datasets that have runs."""
        if not self.path.exists():
            return []
        with self.session() as session:
            return sorted(session.scalars(select(BoardRow.dataset).distinct()))

    def runs(self, dataset: str | None = None) -> list[Run]:
        """List the stored runs.

        Args:
            dataset: only the runs on this dataset.

        Returns:
            The runs, in the order of their ids.
        """
        names = [
            n for n in self.datasets() if dataset is None or plain_name(n) == plain_name(dataset)
        ]
        return self._load(BoardRow.dataset.in_(names))

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._load(RunRow.id == run_id)), None)

    def starting_with(self, id_start: str) -> list[Run]:
        return self._load(RunRow.id.startswith(id_start, autoescape=True))

    def find(self, id_start: str) -> Run:
        """Look up a run.

        Args:
            id_start: its id, or enough of the start to tell it from the others.

        Returns:
            The run.
        """
        return self.only(id_start, self.starting_with(id_start))

    def only(self, id_start: str, found: Sequence[Run]) -> Run:
        """The one run of those `found` to start so. None, or several, are refused."""
        if len(found) == 1:
            return found[0]
        if found:
            ids = some([run.id for run in found])
            raise HarnessError(f"Several runs start with {id_start!r}: {ids}. Give more of the id.")
        raise HarnessError(
            f"There is no run {id_start!r} in {self.path}. `harness leaderboard` lists the ids."
        )

    def scores(self, run_id: str, fold: int) -> ClassScores:
        """Read the class scores of one fold.

        Args:
            run_id: the run's whole id.
            fold: the fold's number, from 0.

        Returns:
            A row for each of the fold's test images, in the order of `Board.folds`.
        """
        with self.session() as session:
            blob = session.scalar(select(FoldRow.scores).filter_by(run_id=run_id, fold=fold))
        if blob is None:
            raise HarnessError(f"The run {run_id} has no result for fold {fold}.")
        return self._unpacked(run_id, fold, blob)

    def fold_scores(self, run_id: str) -> dict[int, ClassScores]:
        """The scores of every finished fold of a run, by its number."""
        with self.session() as session:
            rows = session.execute(select(FoldRow.fold, FoldRow.scores).filter_by(run_id=run_id))
            return {fold: self._unpacked(run_id, fold, blob) for fold, blob in rows}

    def intact_folds(self, run_id: str) -> set[int]:
        """The numbers of a run's finished folds, less any whose stored result is damaged."""
        if (run := self.get(run_id)) is None:
            return set()
        with self.session() as session:
            return {each.fold for each in run.folds if intact_fold(session, run_id, each.fold)}

    def add_fold(
        self, spec: RunSpec, board: Board, result: FoldResult, scores: ClassScores
    ) -> None:
        """Record a finished fold, in place of any earlier result or failure of it."""
        self.add_folds(spec, board, [(result, scores)])

    def add_folds(
        self, spec: RunSpec, board: Board, folds: Iterable[tuple[FoldResult, ClassScores]]
    ) -> None:
        """Record several folds of a run in one transaction: all of them, or none."""
        rows = [
            fold_row(
                spec.id, board, result, pack_scores(scores, board.tested_specimens(result.fold))
            )
            for result, scores in folds
        ]
        with self.session(write=True) as session:
            ensure_run(session, spec, board)
            for row in rows:
                replace_fold(session, row)

    def add_failure(self, spec: RunSpec, board: Board, fold: int, error: str) -> None:
        """Record why a fold failed. An earlier result of it stands."""
        with self.session(write=True) as session:
            ensure_run(session, spec, board)
            if session.get(FoldRow, (spec.id, fold)) is None:
                session.merge(FailureRow(run_id=spec.id, fold=fold, error=error))

    def update(self, board: Board) -> None:
        """Take up what is now known of a stored board, such as its taxonomy."""
        if board.lineages or board.lots is not None:
            with self.session(write=True) as session:
                _update_facts(session, board, overrides=True)

    def delete(self, runs: Iterable[Run]) -> None:
        """Remove runs with their scores, all of them or none. A board goes with its last run.

        Args:
            runs: runs of this database.
        """
        with self.session(write=True) as session:
            for run in runs:
                for table in _OF_A_FOLD:
                    session.execute(delete(table).filter_by(run_id=run.id))
                session.execute(delete(RunRow).filter_by(id=run.id))
            session.execute(delete(BoardRow).where(BoardRow.id.not_in(select(RunRow.board_id))))

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[Session]:
        with self.database.transaction(write=write) as connection, Session(connection) as session:
            yield session
            session.flush()

    def _load(self, condition: ColumnElement[bool]) -> list[Run]:
        if not self.path.exists():
            return []
        with self.session() as session:
            rows = session.scalars(
                select(RunRow).join(BoardRow).where(condition).order_by(RunRow.id)
            ).all()
            boards = {
                board_id: self._board(session.get_one(BoardRow, board_id))
                for board_id in {row.board_id for row in rows}
            }
            return [_read_run(row, board) for row in rows if (board := boards[row.board_id])]

    def _board(self, row: BoardRow) -> Board | None:
        try:
            return read_board(row)
        except StateError:
            message = (
                f"The list of images of the {row.dataset} board {row.id[:8]} is damaged in "
                f"{self.path}, so its runs are left out."
            )
            Problem("damaged results", message, "Any run on that data mends it.").report()
            return None

    def _unpacked(self, run_id: str, fold: int, blob: bytes) -> ClassScores:
        try:
            return unpack_scores(blob)
        except StateError as error:
            raise DamagedScoresError(damage_message(self, run_id, fold)) from error


def damage_message(store: Store, run_id: str, fold: int) -> str:
    return (
        f"Fold {fold} of the run {run_id[:8]} is damaged in {store.path}. The same "
        "`harness run` command computes it again, or an import restores it."
    )


def board_row(board: Board) -> BoardRow:
    values = {field.name: getattr(board, field.name) for field in fields(Board)}
    samples = {name: value for name, value in values.items() if value is not None}
    return BoardRow(**{name: samples.pop(name) for name in _BOARD_COLUMNS}, samples=pack(samples))


def fold_row(run_id: str, board: Board, result: FoldResult, scores: bytes) -> FoldRow:
    return FoldRow(
        run_id=run_id,
        **{name: getattr(result, name) for name in _PLAIN_FOLD_FIELDS},
        predicted=pack_answers(result),
        scores=scores,
        stages=[StageRow(position=i, **asdict(stage)) for i, stage in enumerate(result.stages)],
        measures=MeasuresRow(by_name=measure_fold(board, result, unpack_scores(scores))),
    )


def ensure_run(session: Session, spec: RunSpec, board: Board) -> None:
    samples = session.scalar(select(BoardRow.samples).filter_by(id=board.id))
    if samples is None or not is_intact(samples):
        session.merge(board_row(board))
        session.flush()
    else:
        _update_facts(session, board, overrides=False)
    if session.scalar(select(RunRow.id).filter_by(id=spec.id)) is None:
        session.add(RunRow(board_id=board.id, **asdict(spec)))
        session.flush()


def _update_facts(session: Session, board: Board, *, overrides: bool) -> None:
    """A board's id does not hold these, so they may be learned after it is stored."""
    if not (board.lineages or board.lots is not None or board.crossing_copies):
        return
    if (row := session.get(BoardRow, board.id)) is None or not is_intact(row.samples):
        return
    held = read_board(row)
    # What names spell, such as a genus, must not take the place of a table's ranks.
    has_all_ranks = _ranks_of(board) >= _ranks_of(held)
    takes_lineages = not held.lineages or (overrides and has_all_ranks)
    takes_lots = held.lots is None or (overrides and board.lots is not None)
    updated = replace(
        held,
        lineages=(board if takes_lineages else held).lineages,
        lots=(board if takes_lots else held).lots,
        crossing_copies=board.crossing_copies or held.crossing_copies,  # 0.2 did not count them
    )
    row.samples = board_row(updated).samples


def _ranks_of(board: Board) -> set[str]:
    return {rank for lineage in board.lineages or () for rank in lineage}


def read_board(row: BoardRow) -> Board:
    return Board(row.id, row.dataset, row.copy, **unpack(row.samples))


def _read_run(row: RunRow, board: Board) -> Run:
    """A fold whose predictions are damaged counts as failed."""
    folds, errors = [], {failure.fold: failure.error for failure in row.failures}
    for fold in row.folds:
        try:
            answers = unpack_answers(fold.predicted)
        except StateError:
            errors[fold.fold] = DAMAGED
            continue
        plain = {name: getattr(fold, name) for name in _PLAIN_FOLD_FIELDS}
        stages = [Phase(**_columns(Phase, stage)) for stage in fold.stages]
        measures = fold.measures.by_name if fold.measures else {}
        folds.append(FoldResult(**plain, **answers, stages=stages, measures=measures))
    return Run(RunSpec(**_columns(RunSpec, row)), board, folds, errors)


def _columns(record: type[Phase | RunSpec], row: object) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(record)}


def intact_fold(session: Session, run_id: str, fold: int) -> FoldRow | None:
    row = session.get(FoldRow, (run_id, fold))
    return row if row and is_intact(row.predicted) and is_intact(row.scores) else None


def replace_fold(session: Session, row: FoldRow) -> None:
    """In place of any earlier result or failure of it."""
    for table in _OF_A_FOLD:
        session.execute(delete(table).filter_by(run_id=row.run_id, fold=row.fold))
    session.add(row)
