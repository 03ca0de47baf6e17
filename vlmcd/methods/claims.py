"""How far a picture supports a claim."""

DOUBTFUL = 0.5
RELIABILITY = ""


def support(views, names, log_odds):
    import math

    return {n: 1 / (1 + math.exp(-o)) for n, o in zip(names, log_odds(views["original"], names), strict=True)}
