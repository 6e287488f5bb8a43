"""Lets `python -m scheduler.cli` stand in for `recrawl`."""

from scheduler.cli.main import main

main()
