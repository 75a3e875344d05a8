"""Jobs of equal steps, played one step at a time: memory stays level, and steps can be reused."""
