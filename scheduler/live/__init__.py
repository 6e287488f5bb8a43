"""The asyncio loop that joins the planner, the web and the store."""
