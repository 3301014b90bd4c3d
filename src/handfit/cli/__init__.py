"""The command line: it parses, calls the API and prints. Heavy modules are imported inside the commands."""
