"""What a person can do in the browser. Each form runs the same action as its command."""
