"""Auditing a log on the page: `routes` keeps the answers, and `survey` turns them into options."""
