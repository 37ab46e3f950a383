"""From the formats in which people keep series to plain tables."""
