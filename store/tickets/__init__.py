"""What other programs leave for whichever process holds the planner, and what they get back."""
