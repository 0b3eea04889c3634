"""Recognising which task a user is doing, from the cursor or from their actions.

>>> from spa_core import tasks
>>> data = tasks.read_trials("grapher")
>>> model = tasks.train(data, "blend", tasks.Sampling(areas=tasks.areas_beside("grapher")))
>>> model.recognize(data.trials[0]).task
'parabola'
"""

from spa_core.cursor.areas import Area, Box, Layout
from spa_core.cursor.sampling import Sampling
from spa_core.cursor.trace import CursorTrace
from spa_core.logs.area_files import read_areas
from spa_core.tasks.crf import CRF
from spa_core.tasks.crf.templates import Templates
from spa_core.tasks.crf.training import train_crf
from spa_core.tasks.model import ActionTracker, CursorTracker, TaskModel, load_model, train
from spa_core.tasks.reading import areas_beside, read_trials
from spa_core.tasks.recognizers import RECOGNIZERS, RecognizerSpec
from spa_core.tasks.recognizers.base import Verdict
from spa_core.tasks.states import read_with_task_states, visits_log, with_task_states
from spa_core.tasks.trials import TaskData, Trial
from spa_core.tasks.validation import TaskReport, evaluate

__all__ = [
    "CRF",
    "RECOGNIZERS",
    "ActionTracker",
    "Area",
    "Box",
    "CursorTrace",
    "CursorTracker",
    "Layout",
    "RecognizerSpec",
    "Sampling",
    "TaskData",
    "TaskModel",
    "TaskReport",
    "Templates",
    "Trial",
    "Verdict",
    "areas_beside",
    "evaluate",
    "load_model",
    "read_areas",
    "read_trials",
    "read_with_task_states",
    "train",
    "train_crf",
    "visits_log",
    "with_task_states",
]
