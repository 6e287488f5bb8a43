"""What a reply means: a change, noise, an error page in disguise, or the page's end.

Start at `judge.py`. Nothing here does I/O: the caller supplies it, as `interface.JudgeIO`.
"""
