"""What a reply means: a change, noise, a stand-in for the page, or its end."""
