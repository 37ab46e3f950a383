"""What covariates and the calendar do to a series, in closed form. The network forecasts what is left."""
