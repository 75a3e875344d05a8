"""The model beside published results. `python -m tests.fidelity` prints the table."""
