"""Stored results as a leaderboard."""

from harness_leaderboard.ranking import Ranking, Row, rankings

__all__ = ["Ranking", "Row", "rankings"]
