"""The public Python API of recrawl."""
