"""The pipeline, its verbs and their pictures."""
