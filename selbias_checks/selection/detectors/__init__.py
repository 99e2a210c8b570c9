"""The detectors. Each is a module here that defines `DETECTOR`, and is loaded only when a method runs it."""

import importlib

from selbias_checks.selection.detectors.base import Detector
from selbias_checks.selection.options import DETECTORS


def detectors_for(method: str) -> list[Detector]:
    names = DETECTORS if method == "auto" else (method,)
    return [importlib.import_module(f"{__name__}.{name}").DETECTOR for name in names]
