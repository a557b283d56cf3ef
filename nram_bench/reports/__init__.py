"""From records to DataFrames, tables, plots and the HTML page."""
