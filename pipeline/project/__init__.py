"""Making a project, and upgrading one."""

from pipeline.project.making import add_study, init
from pipeline.project.template import PRESETS

__all__ = ["PRESETS", "add_study", "init"]
