"""What a stored crawl says: status, pages, changes, explanations and exports."""
