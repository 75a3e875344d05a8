"""Nodes made of Linux namespaces, with no Docker."""
