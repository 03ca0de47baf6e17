"""Why a model wrote a word: maps of the picture, word probabilities and checked claims."""
