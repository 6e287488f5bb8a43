"""The pages and hosts of a run, and what keeps the planner supplied and on time."""
