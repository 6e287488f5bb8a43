"""Several workers that share one crawl and one budget through PostgreSQL."""

from scheduler.live.cluster.member import join

__all__ = ["join"]
