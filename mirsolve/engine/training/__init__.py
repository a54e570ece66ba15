"""The published training methods, for any model."""
