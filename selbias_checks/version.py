"""The version, apart from the package's root so that a check can record it without importing the others."""

__version__ = "0.3.0"
