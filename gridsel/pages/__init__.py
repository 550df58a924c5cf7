"""The report and the bulletin: results in, one file of HTML out."""
