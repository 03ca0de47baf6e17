"""Draws cases, with no model: HTML and Plotly for the page and its export, Matplotlib for print."""
