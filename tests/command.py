import sys

COMMAND = (sys.executable, "-m", "scheduler.cli")
