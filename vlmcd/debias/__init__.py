"""EOS debiasing: the trainer, the adapter format and the shipped adapters."""
