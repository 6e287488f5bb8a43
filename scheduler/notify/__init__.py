"""Telling others of changes as they happen."""
