"""Dates, calendars and the time axis of a table."""
