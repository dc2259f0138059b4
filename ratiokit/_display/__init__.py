"""How results show themselves: text, plots and HTML."""
