"""Hands in a colour image, by MediaPipe's published networks."""
