"""Names as users type them."""


def plain(word: object) -> str:
    """The word's letters and digits in lower case. Two spellings of one name give the same result."""
    return "".join(filter(str.isalnum, str(word).lower()))


def identifier(word: str) -> str:
    """As `plain`, for a word of a command. It ignores only case, _ and -, so that ./sinh stays a path."""
    return word.lower().replace("_", "").replace("-", "")
