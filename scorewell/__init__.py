"""Scorewell in your own process."""
