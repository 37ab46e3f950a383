"""Files, tables and arrays in; clean series on a regular time axis out."""
