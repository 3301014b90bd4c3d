"""Labelled synthetic data."""
