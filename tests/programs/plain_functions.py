"""Functions as people write them. The tests compile each one's text, and hold the model to the function."""
# ruff: noqa


def total(xs: list[int]) -> int:
    """Add them up."""
    result = 0  # So far.
    for x in xs:
        result += x
    return result


def count_odd(xs: list[int]) -> int:
    count = 0
    for x in xs:
        if x % 2 == 1:
            count += 1
    return count


def second_largest(xs: list[int]) -> int:
    return sorted(xs)[-2]


def floor_division(a: int, b: int) -> tuple[int, int, int, int]:
    q, r = divmod(a, -3)
    return a // b, a % b, q, r


def values_of_and_or(a: int, b: int, xs: list[int]) -> tuple[int, int, list[int], bool]:
    return a and b, a or b or 7, xs or [a], 0 <= a < len(xs) > b != xs[a]


def unused_faults(xs: list[int], i: int, d: int) -> int:
    xs[i]
    unused = i // d
    return 0


def last_seen(xs: list[int]) -> int:
    for x in xs:
        if x > 2:
            last = x
    return last


def falls_off(a: int) -> int:
    if a > 0:
        return a


def ranges(a: int, b: int, step: int) -> tuple[list[int], list[int], list[int]]:
    return list(range(a, b, step)), list(reversed(range(a, b, step))), [i for i in range(b, a, -2)]


def slices(xs: list[int], a: int, b: int, step: int) -> tuple[list[int], list[int], list[int], list[int]]:
    return xs[a:b], xs[a:b:step], xs[::step] + xs[:a:-1], xs[::-1][b:]


def aliases(xs: list[int]) -> tuple[list[int], list[int], list[int]]:
    ys = xs
    zs = xs[:]
    ys.append(5)
    ys += zs
    zs = zs + [1]
    rows = [[0] * 2] * 2
    rows[0][1] = 9
    xs.extend(xs)
    return xs, zs, rows[1]


def longest_run(xs: list[int]) -> list[int]:
    best = []
    current = []
    for x in xs:
        if current and x < current[-1]:
            current = []
        current.append(x)
        if len(current) > len(best):
            best = current
    return best


def grows_while_looping(xs: list[int]) -> list[int]:
    for x in xs:
        if x > 3:
            xs.append(x - 3)
        elif x < -4:
            xs.pop()
    return xs


def list_methods(xs: list[int], i: int) -> tuple[list[int], int, int]:
    xs.insert(i, 2)
    xs.reverse()
    first = xs.pop(0)
    xs.append(i)
    xs.remove(i)
    ys = xs.copy()
    ys.sort(reverse=True)
    return xs + ys * 2, first + xs.count(2), xs.index(2)


def edit_distance(a: list[int], b: list[int]) -> int:
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                table[i][j] = i + j
            elif a[i - 1] == b[j - 1]:
                table[i][j] = table[i - 1][j - 1]
            else:
                table[i][j] = 1 + min(table[i - 1][j], table[i][j - 1], table[i - 1][j - 1])
    return table[-1][-1]


def common_subsequence(a: str, b: str) -> int:
    previous = [0] * (len(b) + 1)
    for x in a:
        row = [0]
        for j, y in enumerate(b, start=1):
            row.append(previous[j - 1] + 1 if x == y else max(row[-1], previous[j]))
        previous = row
    return previous[-1]


def hops(sources: list[int], targets: list[int]) -> list[int]:
    n = 4
    neighbours = [[] for _ in range(n)]
    for u, v in zip(sources, targets):
        neighbours[u % n].append(v % n)
    distance = [-1] * n
    queue = [(0, 0)]
    while queue:
        node, far = queue.pop(0)
        if distance[node] != -1:
            continue
        distance[node] = far
        for other in neighbours[node]:
            queue.append((other, far + 1))
    return distance


def components(sources: list[int], targets: list[int]) -> list[int]:
    parent = list(range(5))

    def find(x):
        while parent[x] != x:
            x = parent[x]
        return x

    for u, v in zip(sources, targets):
        a, b = find(u % 5), find(v % 5)
        parent[max(a, b)] = min(a, b)
    return [find(x) for x in range(5)]


def primes(most: int) -> list[int]:
    found = []
    for n in range(2, 3 * most):
        for p in found:
            if n % p == 0:
                break
        else:
            found.append(n)
    return found


def swaps(xs: list[int], i: int) -> list[int]:
    i, xs[i] = xs[i], i
    xs[0], xs[-1] = xs[-1], xs[0]
    a = b = [i]
    a[0] += 1
    return xs + b


def reductions(xs: list[int]) -> tuple[int, bool, bool, int]:
    squares = sum(x**2 for x in xs if x not in (1, 2))
    pairs = sum([1 for i, x in enumerate(xs) for y in xs[i + 1 :] if x > y], 100)
    return squares + pairs, any(6 // x == 2 for x in xs), all(xs), max((abs(x) for x in xs), default=-1)


def orders(a: list[int], b: list[int]) -> tuple[bool, bool, bool, list[int]]:
    pairs = sorted([(x, -i) for i, x in enumerate(a)])
    return a == b[::-1], a[:2] <= b, 3 in a, [i for _, i in pairs] + max(a, b)


def bits(a: int, b: int) -> tuple[int, int, int, int]:
    return (a & b) + 100 * (a & 3), a | b, a ^ b, (a << abs(b)) + (~a >> abs(b)) + a ** abs(b)


def palindrome(s: str) -> bool:
    letters = [c.lower() for c in s if c.isalnum()]
    return letters == letters[::-1]


def brackets(s: str) -> bool:
    stack = []
    for c in s:
        if not stack or stack[-1] != c:
            stack.append(c)
        else:
            stack.pop()
    return len(stack) == 0


def run_lengths(s: str) -> str:
    out = ""
    previous = ""
    count = 0
    for c in s + "$":
        if c == previous:
            count += 1
            continue
        if count:
            out += previous + str(count)
        previous, count = c, 1
    return out


def strings_are_values(s: str) -> tuple[str, str, str]:
    before = s
    seen = []
    for c in s:
        s += c
        seen.append(s)
    a = b = "xy"
    a = a + "z"
    return before + b + a, s, "-".join(seen[:2])


def words(s: str) -> tuple[str, int, str, bool]:
    longest = ""
    for word in s.split():
        if len(word) > len(longest):
            longest = word
    parts = s.strip().split("a")
    return longest.upper(), s.count("a") + 10 * s.find("b"), "|".join(parts).replace(" ", "__"), "ab" in s


def vowels(s: str) -> tuple[int, str, bool]:
    shifted = "".join(chr(ord(c) + 1) for c in reversed(s))
    return sum(c in "aeiou" for c in s), shifted * 2, s.startswith("a") or s.endswith("b ") or s < "B"


def digits(n: int) -> tuple[int, str, int]:
    return sum(int(d) for d in str(abs(n * 137))), str(n * 1001) + str(n > 0), int(str(n * 99))


def collatz(n: int) -> int:
    assert n > 0, "n must be positive"
    steps = 1
    while True:
        if n == 1:
            return steps
        n = 3 * n + 1 if n & 1 else n >> 1
        steps += 1


def names_change_type(n: int, s: str) -> str:
    n = str(n)
    s = list(s)
    for _ in n:
        s.append("x")
    for _ in range(2):
        s.reverse()
    return n + "".join(s)


def strings_in_lists_stay(s: str) -> str:
    word = "a"
    word += s
    kept = [word for _ in range(2)]
    kept.insert(0, word)
    kept.extend((word, "z"))
    word += "!"
    return ",".join(sorted(kept)) + word


def text_methods(s: str, part: str) -> tuple[str, int, int, int]:
    part = part[:2][::2] + part[5:]
    kinds = s.isdigit() + 2 * s.isalpha() + 4 * s.islower() + 8 * s.isupper() + 16 * s.isspace()
    return s.replace(part, "<>"), s.count(part), s.find(part), kinds


def parse(s: str, n: int) -> int:
    return int("-+_"[n % 4 :][:1] + s.replace("a", "7").replace("b", "_").replace("B", ""))


def edges(a: int, b: int) -> tuple[str, int, int, int]:
    least = -(2**31)
    greatest = 2**31 - 1
    x = least + abs(a) if a < 0 else greatest - a
    return str(least) + str(x), x & (b - 1), x | least, x ^ (greatest - abs(b))


def keywords(a: int, xs: list[int]) -> int:
    def scale(x, by=2, *, plus=0):
        return x * by + plus

    return scale(a) + scale(by=a, x=3) + scale(1, plus=sum(xs, start=a)) + min(xs, default=a)


def text_and_truth(s: str, flag: bool) -> tuple[str, bool]:
    return s + "!", flag != (s[0] == "a")


def loops_share_names(xs: list[int], s: str) -> tuple[int, int]:
    total = i = 0
    for x in xs:
        total += x
    for x in s:
        total += ord(x) + sum(x for x in xs)
    for i in range(2):
        for i in xs:
            pass
        total += i
    for i in xs:
        pass
    return total, i


def nested_loops_share_an_unread_name(xs: list[int], s: str) -> int:
    total = 0
    for _ in xs:
        for _ in s:
            total += 1
    return total
