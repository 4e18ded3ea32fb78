"""Telling people about requests, pages and restorations."""
