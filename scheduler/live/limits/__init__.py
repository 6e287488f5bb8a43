"""What the requests of a run share besides the budget: slots, memory, and the servers' addresses.

The planner knows nothing of these. A request that must wait for one holds no slot meanwhile.
"""
