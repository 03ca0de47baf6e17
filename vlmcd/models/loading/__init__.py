"""From a Hub id, a folder or a loaded network to a backend: downloads, memory plans and digests."""
