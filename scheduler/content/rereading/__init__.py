"""Read a page by its differences from an earlier one, with just the result of a full reading."""
