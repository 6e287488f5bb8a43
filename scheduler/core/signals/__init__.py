"""Signals: what sitemaps, feeds and other sources say has changed, and how far it is believed.

A source is made of documents, each of which lists some pages. When a page's date in a document
moves, that is a signal. `reads.py` says when each document is read, `listings.py` follows the
signals and scores them against the visits, and `bids.py` gives both their place in a plan.
"""
