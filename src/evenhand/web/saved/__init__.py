"""Saved work: the results and runs under the starting folder, which are only ever read."""
