"""Labels that are the names of files, or of their folders."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from fastlearn._reading import FORMAT_BY_EXTENSION

# Any other ending is part of the name, as in `reviews.pos` or `train.de`.
_FORMATS = "|".join([*FORMAT_BY_EXTENSION, "txt", "text", "dat", "xls[xmb]?", "ods"])
_ENDING = re.compile(rf"(?i)(?<=.)(\.snappy|\.zstd)?(\.({_FORMATS}))?(\.(gz|bz2|xz|zstd?|zip))*$")
_PART_OR_SPLIT = re.compile(r"(?i)[\da-f]{8,}|\d+|train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|[\W_]")


def path_label(path: str, label_by: str) -> str:
    """The name of a file without its extensions, or that of the folder that it is in."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.basename(folder) if label_by == "folder" else _ENDING.sub("", name, count=1)


class Offer(NamedTuple):
    """What to tell a user whose several files may each hold one class."""

    #: A sentence to end a message with, or nothing.
    advice: str = ""
    #: Whether the names differ by more than those of one data set's parts and splits do.
    is_likely: bool = False

    @classmethod
    def of(cls, paths: Sequence[str]) -> "Offer":
        files, folders = ({path_label(path, by) for path in paths} for by in ("file", "folder"))
        words = [len({_PART_OR_SPLIT.sub("", name) for name in names}) for names in (files, folders)]
        label_by = "folder" if len(folders) > 1 and (words[0] == 1 or len(folders) < len(paths)) else "file"
        if len(files) == len(folders) == 1 or not paths:
            return cls()
        return cls(f" If each {label_by} holds one class, pass --label-by {label_by}.", max(words) > 1)
