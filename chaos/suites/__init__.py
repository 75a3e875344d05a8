"""The stock suites. `twin test` runs them, and so does `pytest --pyargs chaos.suites`."""
