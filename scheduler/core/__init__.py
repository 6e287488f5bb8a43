"""The planner: facts in, decisions out, with no socket, clock or database."""
