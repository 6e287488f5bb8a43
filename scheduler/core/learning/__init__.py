"""What the visits say about how pages and hosts change. Every policy reports from it."""
