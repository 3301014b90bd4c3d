"""Pages in the browser, served by viser."""
