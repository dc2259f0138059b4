"""The numeric core. It knows arrays, and nothing of tables, plots or files."""
