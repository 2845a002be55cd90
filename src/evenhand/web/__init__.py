"""The local web page of `evenhand serve`: a thin front, as the command line is."""
