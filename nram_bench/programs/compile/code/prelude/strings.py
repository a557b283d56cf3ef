"""The methods of strings, and conversions between strings and numbers."""

# This rule would put a generator in place of a loop, which takes fewer steps.
# ruff: noqa: SIM110

from typing import Any


def str_join(separator: str, parts: Any) -> str:
    result = ""
    for position, part in enumerate(list(parts)):
        if position * len(separator):
            result += separator
        result += part
    return result


def has_at(text: str, part: str, start: int) -> bool:
    if start < 0 or start + len(part) > len(text):
        return False
    for position, character in enumerate(part, start):
        if text[position] != character:
            return False
    return True


def str_startswith(text: str, part: str) -> bool:
    return has_at(text, part, 0)


def str_endswith(text: str, part: str) -> bool:
    return has_at(text, part, len(text) - len(part))


def str_find(text: str, part: str) -> int:
    for start in range(len(text) - len(part) + 1):
        if has_at(text, part, start):
            return start
    return -1


def str_index(text: str, part: str) -> int:
    start = text.find(part)
    assert start >= 0
    return start


def str_count(text: str, part: str) -> int:
    count = 0
    start = 0
    while start <= len(text):
        found = has_at(text, part, start)
        count += found
        start += max(found * len(part), 1)
    return count


def str_replace(text: str, old: str, new: str) -> str:
    result = ""
    start = 0
    while start <= len(text):
        found = has_at(text, old, start)
        if found:
            result += new
        if start < len(text) and not (found and old):
            result += text[start]
        start += max(found * len(old), 1)
    return result


def str_split(text: str) -> list[str]:
    words = []
    start = 0
    for position, character in enumerate(text + " "):
        if character_isspace(character):
            if start < position:
                words.append(text[start:position])
            start = position + 1
    return words


def split_at(text: str, sep: str) -> list[str]:
    assert sep
    parts = []
    start = 0
    for position in range(len(text)):
        if position >= start and has_at(text, sep, position):
            parts.append(text[start:position])
            start = position + len(sep)
    parts.append(text[start:])
    return parts


def str_strip(text: str) -> str:
    start = 0
    stop = len(text)
    while start < stop and character_isspace(text[start]):
        start += 1
    while start < stop and character_isspace(text[stop - 1]):
        stop -= 1
    return text[start:stop]


def format_truth(truth: bool) -> str:
    return "True" if truth else "False"


def format_integer(integer: int) -> str:
    digits: list[str] = []
    rest = min(integer, 0) - max(integer, 0)  # The least word has no positive twin.
    while rest or not digits:
        digit = -(rest % -10)
        digits.append(chr(ord("0") + digit))
        rest = (rest + digit) // 10
    if integer < 0:
        digits.append("-")
    return "".join(reversed(digits))


# What follows knows ASCII alone. It faults on other characters, where Python would consult Unicode's tables.


def parse_digit(character: str) -> int:
    digit = ord(character) - ord("0")
    return digit // (0 <= digit <= 9)


def parse_integer(text: str) -> int:
    text = text.strip()
    sign = -1 if text[0] == "-" else 1
    integer = 0
    previous = "_"
    for character in text[text[0] in "+-" :]:
        if character != "_" or previous == "_":
            integer = 10 * integer + sign * int(character)
        previous = character
    assert previous != "_"
    return integer


def ascii_code(character: str) -> int:
    return ord(character) // (ord(character) < 128)


def character_isspace(character: str) -> bool:
    code = ascii_code(character)
    return (9 <= code <= 13) | (28 <= code <= 32)


def character_isdigit(character: str) -> bool:
    return ord("0") <= ascii_code(character) <= 57


def character_islower(character: str) -> bool:
    return ord("a") <= ascii_code(character) <= 122


def character_isupper(character: str) -> bool:
    return ord("A") <= ascii_code(character) <= 90


def character_isalpha(character: str) -> bool:
    return character.islower() | character.isupper()


def character_isalnum(character: str) -> bool:
    return character.isalpha() | character.isdigit()


def character_lower(character: str) -> str:
    return chr(ord(character) + 32 * character.isupper())


def character_upper(character: str) -> str:
    return chr(ord(character) - 32 * character.islower())


def str_isspace(text: str) -> bool:
    return bool(text) and all(character.isspace() for character in text)


def str_isdigit(text: str) -> bool:
    return bool(text) and all(character.isdigit() for character in text)


def str_isalpha(text: str) -> bool:
    return bool(text) and all(character.isalpha() for character in text)


def str_isalnum(text: str) -> bool:
    return bool(text) and all(character.isalnum() for character in text)


def str_islower(text: str) -> bool:
    return text == text.lower() and text != text.upper()


def str_isupper(text: str) -> bool:
    return text == text.upper() and text != text.lower()


def str_lower(text: str) -> str:
    return "".join(character.lower() for character in text)


def str_upper(text: str) -> str:
    return "".join(character.upper() for character in text)
