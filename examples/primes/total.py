#!/usr/bin/env python3
"""Add up the counts that the jobs sent back. Usage: total.py FILE..."""

import sys
from pathlib import Path

total = sum(int(Path(name).read_text()) for name in sys.argv[1:])
print(f"There are {total:,} primes below {len(sys.argv[1:]) * 10} million.")
