"""Writes small archives of each kind into the folder that the argument names."""

import io
import sys
import tarfile
import zipfile
from pathlib import Path

NAMES = ["set/noisy/a.png", "set/Clean/a.tif", "../zelle-\u00fc.png", "__MACOSX/._a", "x" * 120 + "/b.png"]
CONTENT = b"\x89PNG\r\n\x1a\n" * 8


def main(folder: Path) -> None:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        with zipfile.ZipFile(folder / f"{method}.zip", "w", method) as bundle:
            for name in NAMES:
                bundle.writestr(name, CONTENT)
    for suffix, layout in (("", tarfile.GNU_FORMAT), ("gz", tarfile.PAX_FORMAT), ("bz2", tarfile.GNU_FORMAT)):
        with tarfile.open(folder / f"set.tar{suffix}", f"w:{suffix}", format=layout) as tar:
            for name in NAMES:
                entry = tarfile.TarInfo(name)
                entry.size = len(CONTENT)
                tar.addfile(entry, io.BytesIO(CONTENT))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
