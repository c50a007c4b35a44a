"""`check`, `load` and `sim` with a folder or a Groot2 project."""
