"""Installs packages from conda-forge into a folder.

Debian 12 has no CPython that is new enough for the stable ABI, and no libraries that are built for
a glibc as old as the wheels'.
"""

import argparse
import asyncio
import os
from pathlib import Path

import rattler

# It is kept, as the wheels take their licence files from it.
CACHE = Path(__file__).resolve().parent.parent / "build/conda-cache"


async def install(specs: list[str], prefix: Path) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=CACHE),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=CACHE, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+", metavar="PACKAGE", help="such as python=3.12")
    args = parser.parse_args()
    asyncio.run(install(args.specs, args.folder.resolve()))
    # A thread of rattler's that is still leaving Python can abort an ordinary exit.
    os._exit(0)


if __name__ == "__main__":
    main()
