"""Serves the page. A Hugging Face Space runs this file; settings come from the `VLMCD_*` variables."""

import sys

from vlmcd.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "serve")
    main()
