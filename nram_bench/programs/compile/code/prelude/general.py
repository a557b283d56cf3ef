"""Built-in functions, operators that need a loop, and the methods of lists."""

# These rules would have a built-in defined by itself, or by what the compiler does not know.
# ruff: noqa: B905, SIM110

from typing import Any


def make_blank(count: int) -> list[Any]:
    """Make a list whose items are still to be set. The compiler has a form of its own, with no loop."""
    return [0] * count


# Functions


def builtin_sum(items: Any, start: int = 0) -> int:
    total = start + 0
    for item in items:
        total += item
    return total


def builtin_any(items: Any) -> bool:
    for item in items:
        if item:
            return True
    return False


def builtin_all(items: Any) -> bool:
    for item in items:
        if not item:
            return False
    return True


def builtin_list(items: Any) -> list[Any]:
    result = []
    for item in items:
        result.append(item)
    return result


def builtin_sorted(items: Any, *, reverse: bool = False) -> list[Any]:
    result = list(items)
    result.sort(reverse=reverse)
    return result


def builtin_divmod(a: int, b: int) -> tuple[int, int]:
    return a // b, a % b


def builtin_pow(base: int, exponent: int) -> int:
    return base**exponent


def find_min(items: Any) -> Any:
    least = items[0]
    for item in items:
        least = min(least, item)
    return least


def find_max(items: Any) -> Any:
    greatest = items[0]
    for item in items:
        greatest = max(greatest, item)
    return greatest


def find_min_or_default(items: Any, *, default: Any) -> Any:
    return min(items) if items else default


def find_max_or_default(items: Any, *, default: Any) -> Any:
    return max(items) if items else default


def pick_min(first: Any, second: Any) -> Any:
    return second if second < first else first


def pick_max(first: Any, second: Any) -> Any:
    return second if second > first else first


# Arithmetic


def power(base: int, exponent: int) -> int:
    assert exponent >= 0
    result = 1
    while exponent:
        if exponent % 2:
            result *= base
        exponent //= 2
        if exponent:
            base *= base
    return result


def shift_left(word: int, bits: int) -> int:
    assert bits >= 0
    for _ in range(min(bits, 32)):
        word *= 2
    return word


def shift_right(word: int, bits: int) -> int:
    assert bits >= 0
    for _ in range(min(bits, 32)):
        word //= 2
    return word


def bitwise_and(a: int, b: int) -> int:
    bits = 0
    weight = 1
    while a != a // 2 or b != b // 2:  # Until only the signs are left.
        bits += weight * (a % 2) * (b % 2)
        a //= 2
        b //= 2
        if weight == 2**30:
            return bits - a * b * weight - a * b * weight
        weight *= 2
    return bits - a * b * weight


def bitwise_or(a: int, b: int) -> int:
    return ~(~a & ~b)


def bitwise_xor(a: int, b: int) -> int:
    return (a & ~b) + (~a & b)


def divide_unsigned(a: int, b: int) -> tuple[int, int]:
    """Divide by doubling, so that no sum passes `a` and wraps round."""
    assert b
    quotient = 0
    while b <= a:
        multiple = b
        times = 1
        while multiple <= a - multiple:
            multiple += multiple
            times += times
        a -= multiple
        quotient += times
    return quotient, a


# Lists and strings alike


def contains(items: Any, wanted: Any) -> bool:
    for item in items:
        if item == wanted:
            return True
    return False


def are_equal(first: Any, second: Any) -> bool:
    if len(first) != len(second):
        return False
    for a, b in zip(first, second):
        if a != b:
            return False
    return True


def order_sequences(first: Any, second: Any) -> int:
    """A number that is below, at or above 0 as `first` is before, equal to or after `second`."""
    for a, b in zip(first, second):
        if a != b:
            return -1 if a < b else 1
    return len(first) - len(second)


def concatenate(first: Any, second: Any) -> list[Any]:
    result = make_blank(len(first) + len(second))
    for position, item in enumerate(first):
        result[position] = item
    for position, item in enumerate(second, len(first)):
        result[position] = item
    return result


def repeat(items: Any, times: int) -> list[Any]:
    result = make_blank(len(items) * max(times, 0))
    for position in range(len(result)):
        result[position] = items[position % len(items)]
    return result


def take_slice(items: Any, start: int, stop: int, step: int) -> list[Any]:
    lowest = -(step < 0)
    start = min(max(start + len(items) * (start < 0), lowest), len(items) + lowest)
    stop = min(max(stop + len(items) * (stop < 0), lowest), len(items) + lowest)
    result = make_blank(max(-((start - stop) // step), 0))
    for position in range(len(result)):
        result[position] = items[start + position * step]
    return result


def append_sequence(items: Any, more: Any) -> None:
    for position in range(len(more)):  # They may be the same list.
        append_item(items, more[position])


def append_item(items: Any, item: Any) -> None:
    """Append to a list or a string. The compiler has a form of its own."""
    items.append(item)


# Methods of lists


def list_copy(items: Any) -> list[Any]:
    result = make_blank(len(items))
    for position, item in enumerate(items):
        result[position] = item
    return result


def list_extend(items: Any, more: Any) -> None:
    for item in more:
        items.append(item)


def list_count(items: Any, wanted: Any) -> int:
    return sum(item == wanted for item in items)


def list_index(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError


def list_pop(items: Any, index: int) -> Any:
    item = items[index]
    for position in range(index % len(items), len(items) - 1):
        items[position] = items[position + 1]
    items.pop()
    return item


def list_remove(items: Any, unwanted: Any) -> None:
    items.pop(items.index(unwanted))


def list_insert(items: Any, index: int, item: Any) -> None:
    index = min(max(index + len(items) * (index < 0), 0), len(items))
    items.append(item)
    for position in range(len(items) - 1, index, -1):
        items[position] = items[position - 1]
    items[index] = item


def list_clear(items: Any) -> None:
    while items:
        items.pop()


def list_reverse(items: Any) -> None:
    for position in range(len(items) // 2):
        items[position], items[~position] = items[~position], items[position]


def list_sort(items: Any, *, reverse: bool = False) -> None:
    """Merge sort, from runs of one item upwards. It is stable, as Python's is."""
    width = 1
    while width < len(items):
        runs = items.copy()
        for start in range(0, len(items), 2 * width):
            middle = min(start + width, len(items))
            end = min(middle + width, len(items))
            left, right = start, middle
            for position in range(start, end):
                if left == middle or (
                    right < end and (runs[left] < runs[right] if reverse else runs[right] < runs[left])
                ):
                    items[position] = runs[right]
                    right += 1
                else:
                    items[position] = runs[left]
                    left += 1
        width *= 2
