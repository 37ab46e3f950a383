"""What has no weights: scaling, seasonality, and the views of a series that the network reads."""
