"""Where the project's files are. A wheel keeps generic names, such as data/, inside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parent  # the folder with the method files
HOME = PACKAGE if (PACKAGE / "data").is_dir() else ROOT  # with main.py, data/ and assignment/
DATA = HOME / "data"
