"""Seasons, regions and pairing: from labelled inputs to tiles of cells."""
