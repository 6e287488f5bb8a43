"""A web server whose pages change as a world says, and which knows how fresh its client is."""

from scheduler.lab.mock.habits import Habits
from scheduler.lab.mock.server import Mock, ServedRequest

__all__ = ["Habits", "Mock", "ServedRequest"]
