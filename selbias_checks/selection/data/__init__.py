"""From a table's columns to the standardised samples that detectors see."""
