"""Builds hand-ins and platforms' downloads. A tree is a dictionary from path to bytes."""

import csv
import io
import tarfile
import zipfile
from pathlib import Path

from descentlab.course.reference import open_reference

DATA = Path(__file__).parent / "data"
REFERENCE = open_reference()
ASSIGNMENT = REFERENCE.assignment
SOLUTION, BLANK = REFERENCE.sources(), REFERENCE.blanks()


def work(owner):
    """A full solution that can be told from everyone else's."""
    return {file: source + f"\nOWNER = {owner!a}\n".encode() for file, source in SOLUTION.items()}


def under(folder, tree):
    return {f"{folder}/{name}": contents for name, contents in tree.items()}


def renamed(tree, ending):
    return {name.replace(".py", f"{ending}.py"): contents for name, contents in tree.items()}


def zipped(tree, compression=zipfile.ZIP_STORED):
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w", compression) as archive:
        for name, contents in tree.items():
            archive.writestr(name, contents)
    return whole.getvalue()


def tarred(tree):
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode="w:gz", compresslevel=1) as archive:
        for name, contents in tree.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return whole.getvalue()


def saved(folder, tree):
    for name, contents in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def canvas(name, number, uploads, late=False):
    prefix = f"{name}_LATE_{number}" if late else f"{name}_{number}"
    if any("/" in file for file in uploads):  # a folder cannot be uploaded
        uploads = {"work.zip": zipped(uploads)}
    numbered = enumerate(uploads.items(), 100 * number)
    return {f"{prefix}_{upload}_{file}": contents for upload, (file, contents) in numbered}


def moodle(name, number, uploads, ending="_/"):
    prefix = f"{name}_{number}_assignsubmission_file{ending}"
    return {prefix + file: contents for file, contents in uploads.items()}


def rows_of(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return {row["student"]: row for row in csv.DictReader(stream, delimiter=delimiter)}
