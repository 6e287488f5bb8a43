"""The text of PDFs, read in child processes."""
