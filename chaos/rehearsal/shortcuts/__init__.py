"""Keeping a wave's cost from growing with the fabric, where that cannot change its verdict."""
