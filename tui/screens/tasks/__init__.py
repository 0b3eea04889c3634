"""The screens of task recognition: replaying trials, and recording your own."""

from tui.screens.tasks.opening import open_recorder, open_sample, open_trials

__all__ = ["open_recorder", "open_sample", "open_trials"]
