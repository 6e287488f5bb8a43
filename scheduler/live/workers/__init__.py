"""Several workers that share one crawl and one budget through PostgreSQL."""

from scheduler.live.workers.worker import join

__all__ = ["join"]
