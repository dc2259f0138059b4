"""The command line, and the reading and writing of files."""
