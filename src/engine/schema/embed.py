"""Prints a C file with each given NAME.sql as the array NAME_query. Usage: embed.py FILE..."""

import sys
from pathlib import Path

for path in map(Path, sys.argv[1:]):
    print(f"extern const char {path.stem}_query[];")
    print(f"const char {path.stem}_query[] = {{{', '.join(map(str, path.read_bytes()))}, 0}};")
