from pathlib import Path
from zipfile import ZipFile

RELEASED = Path(__file__).with_name("ab7c353")


def released_files(pattern):
    """The paths in the released workshop that match."""
    with ZipFile(RELEASED / "workshop.zip") as archive:
        return sorted(path for name in archive.namelist() if (path := Path(name)).match(pattern))
