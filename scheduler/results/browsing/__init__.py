"""What helps a person to find pages and to read their changes."""
