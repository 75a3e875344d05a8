"""Rehearsing a rollout wave by wave. Nothing here ever connects to production."""
