"""The layers with weights, and the quantiles that they predict."""
