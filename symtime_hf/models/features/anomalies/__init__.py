"""Evidence of anomalies, computed in closed form."""
