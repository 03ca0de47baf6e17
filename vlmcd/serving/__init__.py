"""Runs models for many visitors: the server's settings, the manager, the queue and deployment."""
