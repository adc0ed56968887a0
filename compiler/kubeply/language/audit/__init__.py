"""Slips in layers that would otherwise pass silently."""
