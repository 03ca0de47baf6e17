"""EOS debiasing: trains an adapter."""
