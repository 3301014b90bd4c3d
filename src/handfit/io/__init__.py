"""Sources, sinks and stored files, one format to a file."""
