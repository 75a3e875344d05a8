"""A catalogue of one-line changes to the pilot, and the stock suites' score against it."""
