"""The old name of the judge."""

from scheduler.detect.judge import Judge

Examiner = Judge
