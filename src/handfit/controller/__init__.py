"""A handheld controller with capacitive electrodes."""
