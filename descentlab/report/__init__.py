"""How results are shown: the plot style, text tables, comparisons and the HTML page."""
