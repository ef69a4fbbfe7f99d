"""Weka's ARFF files: a list of attributes above a table, which is read as any other is.

scipy's reader is not used, since it stops at string attributes and at text that is not ASCII.
"""

import re
from itertools import islice

from descentcore.checks import InputError
from descentlab.datasets.cells import tidy
from descentlab.datasets.layout import SAMPLE, Layout
from descentlab.datasets.text import Dialect, Source, lines, rows

NO_ROW = re.compile(r"(?mi)^[ \t]*(%|@(relation|attribute|data)\b).*")
ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:(['"])(.+?)(?<!\\)\1|([^\s{]+))\s*(\S)""")


def recognise(head: bytes) -> bool:
    return bool(re.search(rb"(?mi)^(\xef\xbb\xbf)?[ \t]*@relation\b", head))


def find_layout(source: Source) -> Layout:
    header = []
    for line in lines(source):
        if line.strip().lower().startswith("@data"):
            break
        header.append(line)
    attributes = [match for match in map(ATTRIBUTE.match, header) if match]
    data = NO_ROW.sub("", "".join(islice(lines(source), len(header) + SAMPLE)))
    quote = re.search(r"""(?m)(^|[,{])\s*(['"])""", data + "".join(a.string for a in attributes))
    dialect = Dialect("," if "," in data else "\t", NO_ROW, quote[2] if quote else "'", "\\")
    sample = list(islice(rows(source, dialect), SAMPLE))
    if not attributes or not sample:
        raise InputError("it is ARFF with no attributes or no rows.")
    if sample[0].cells[0].startswith("{"):
        raise InputError("it is sparse ARFF; have Weka save it as LIBSVM.")
    names = [tidy(match[2] or match[3]) for match in attributes]
    nominal = frozenset(j for j, match in enumerate(attributes) if match[4] == "{")
    return Layout(dialect, ".", names, sample, nominal)
