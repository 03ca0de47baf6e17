"""The words that rule each other out, such as the colours. A claim is judged against its word's rivals."""

COLOURS = ("black", "white", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
MATERIALS = ("wooden", "metal", "glass", "plastic", "stone", "brick", "leather", "paper", "concrete")

# Within a group, each word rules out the others.
_GROUPS = (
    COLOURS, COUNTS, MATERIALS,
    ("large", "small"), ("tall", "short"), ("long", "short"), ("wide", "narrow"), ("thick", "thin"),
    ("young", "old"), ("new", "old"), ("modern", "vintage"), ("open", "closed"), ("full", "empty"),
    ("crowded", "empty"), ("wet", "dry"), ("clean", "dirty"), ("tidy", "messy"), ("bright", "dark"),
    ("sunny", "cloudy", "rainy"), ("clear", "cloudy", "foggy"),
    ("snowy", "grassy", "sandy", "rocky", "paved"),
    ("round", "square"), ("flat", "curved"), ("striped", "spotted", "plain"), ("colorful", "plain"),
    ("happy", "sad"), ("male", "female"), ("awake", "asleep"), ("whole", "sliced"), ("raw", "cooked"),
    ("calm", "rough"), ("urban", "rural"), ("indoor", "outdoor"), ("blond", "dark", "bald"),
    ("standing", "sitting", "lying"), ("walking", "sitting", "lying", "running"),
    ("sleeping", "standing", "walking"), ("flying", "parked"), ("driving", "parked"), ("smiling", "frowning"),
    ("on", "under"), ("above", "under"), ("in front of", "behind"), ("in", "outside"),
    ("next to", "far from"), ("up", "down"), ("towards", "away from"), ("left of", "right of"),
)  # fmt: skip
_SAME = {
    "grey": "gray", "silver": "gray", "tan": "brown", "beige": "brown", "gold": "yellow", "wood": "wooden",
    "steel": "metal", "metallic": "metal", "big": "large", "huge": "large", "giant": "large",
    "larger": "large", "little": "small", "tiny": "small", "smaller": "small", "elderly": "old",
    "older": "old", "younger": "young", "busy": "crowded", "cluttered": "messy", "colourful": "colorful",
    "blonde": "blond", "laying": "lying", "seated": "sitting", "on top of": "on", "atop": "on",
    "below": "under", "beneath": "under", "underneath": "under", "over": "above", "inside": "in",
    "inside of": "in", "outside of": "outside", "beside": "next to", "near": "next to", "by": "next to",
    "close to": "next to",
    "far away from": "far from", "toward": "towards", "to the left of": "left of",
    "to the right of": "right of",
    **{str(number): word for number, word in enumerate(COUNTS, 1)},
}  # fmt: skip


def usual_word(word: str) -> str:
    """The word that stands for `word` among the rivals: "large" for "huge", and "two" for "2"."""
    return _SAME.get(word, word)


def rivals_of(word: str) -> tuple[str, ...]:
    word = usual_word(word)
    return tuple(
        dict.fromkeys(rival for group in _GROUPS if word in group for rival in group if rival != word)
    )
