"""A linear-chain conditional random field with CRF++ templates."""

from spa_core.tasks.crf.model import CRF
from spa_core.tasks.crf.templates import PAPER_TEMPLATES, Templates
from spa_core.tasks.crf.training import train_crf

__all__ = ["CRF", "PAPER_TEMPLATES", "Templates", "train_crf"]
