"""Specs, messages and the snapshot document, each declared once."""
