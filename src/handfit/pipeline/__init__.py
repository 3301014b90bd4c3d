"""From a source, through a tracker, to sinks."""
