"""What a change to a fabric means, and whether it makes anything worse."""
