import os

# No test, and no server or command that one starts, uses the user's cache of features.
os.environ["VLMCD_FEATURES_GB"] = "0"
