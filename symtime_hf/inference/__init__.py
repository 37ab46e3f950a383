"""The pipeline, a module for each of its methods, and their plots."""
