"""From a body to what is compared. Nothing here does I/O or reads a clock."""
