"""The steps from a parsed page to the lines of its content. `markup.py` takes them in turn."""
