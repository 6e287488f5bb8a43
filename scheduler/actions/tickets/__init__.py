"""Scheduling for another crawler: tickets out, answers in, and pings."""
