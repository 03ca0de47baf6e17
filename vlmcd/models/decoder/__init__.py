"""The language model as a batch of streams, each with its own row of a KV cache."""
