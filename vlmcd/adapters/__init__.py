"""The EOS adapter format, and the adapters that ship."""
