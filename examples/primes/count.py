#!/usr/bin/env python3
"""Count the primes in one block of ten million numbers. Usage: count.py BLOCK"""

import math
import sys

BLOCK = 10_000_000


def count_primes(low, high):
    sieve = bytearray([1]) * (high - low)
    for factor in range(2, math.isqrt(high - 1) + 1):
        if all(factor % smaller for smaller in range(2, math.isqrt(factor) + 1)):
            multiples = range(max(factor * factor, -(-low // factor) * factor) - low, high - low, factor)
            sieve[multiples.start :: factor] = bytes(len(multiples))
    return sum(sieve[max(0, 2 - low) :])


block = int(sys.argv[1])
with open("count", "w") as result:
    print(count_primes(block * BLOCK, (block + 1) * BLOCK), file=result)
