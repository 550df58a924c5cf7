"""Seasons, pairing, selection and skill, on labelled arrays."""
