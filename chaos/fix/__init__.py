"""`twin fix`: a corrected copy of a fabric, and the plan that leads to it."""
