"""An evaluation report as tables, for the terminal, Markdown, a spreadsheet and a web page."""
