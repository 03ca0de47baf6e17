"""Faster arithmetic for CPUs, which precision `auto` switches on."""
