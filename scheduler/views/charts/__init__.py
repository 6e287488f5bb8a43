"""Charts as inline SVG, drawn by Matplotlib from plain numbers."""
