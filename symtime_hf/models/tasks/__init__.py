"""One class for each job. Its `forward` is the only place where that job is computed."""
