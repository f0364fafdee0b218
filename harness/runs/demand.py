"""Telling an adaptive Dask cluster how much work there is."""

from typing import Any

_MOST_TOKENS = 2000
_NO_WORKER = "harness-waiting-fold"


class Demand:
    """Dask sizes a cluster by its tasks, at one thread each, but a fold takes a whole worker.

    So each thread that is wanted has a token: a task that waits for a worker that never comes.
    Tokens are named after `function`, so that Dask expects them to take as long as it does.
    """

    def __init__(self, client: Any, function: Any) -> None:
        self._client, self._function = client, function
        self._tokens: list[Any] = []

    def want(self, threads: int) -> None:
        del self._tokens[max(threads, 0) :]  # Dask forgets a task with its last future
        if (missing := min(threads, _MOST_TOKENS) - len(self._tokens)) > 0:
            self._tokens += self._client.map(
                self._function, range(missing), pure=False, workers=[_NO_WORKER]
            )
