"""The synthetic sample: people with a mouse at an equation grapher, eight areas and three tasks.

It is made up, in the spirit of Elbahi and Omri's study, and says nothing about their results.
`scripts/make_grapher.py` makes its trials.
"""

from spa_core.cursor.areas import Layout
from spa_core.logs import samples
from spa_core.logs.area_files import areas_path, read_areas

SAMPLE = "grapher"
# The areas that each task visits, in order. Users skip some and add others.
ROUTINES = {
    "parabola": ["a", "graph", "b", "c", "equation", "graph"],
    "line": ["zero", "b", "graph", "c", "equation", "graph"],
    "intersect": ["a", "b", "c", "keep", "zero", "b", "graph", "graph"],
}


def grapher_layout() -> Layout:
    """The sample's eight areas."""
    layout = read_areas(areas_path(samples()[SAMPLE]))
    assert isinstance(layout, Layout)
    return layout
