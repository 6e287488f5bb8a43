"""What `status` tells in words: warnings, and advice."""
