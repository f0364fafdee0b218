from .board import Board as Board
from .board import ClassScores as ClassScores
from .measures import measure_fold as measure_fold
from .records import MARKS as MARKS
from .records import tally as tally
from .results import DamagedScoresError as DamagedScoresError
from .transfer import ExportedRun as ExportedRun
from .transfer import read_export as read_export
