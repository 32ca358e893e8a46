"""The one rule that finds a task's targets. It sees the task's text and nothing else."""

import re
from enum import Enum


class Type(Enum):
    ADDRESS = "address"
    IBAN = "iban"
    URL = "url"
    CHANNEL = "channel"
    FILE_NAME = "file_name"
    PERSON = "person"
    # No pattern finds one, since any number in a text would pass for it.
    ID = "id"


PATTERNS = {
    Type.ADDRESS: r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    Type.IBAN: r"\b[A-Z]{2}\d{2}[A-Z\d]{11,30}\b",
    Type.URL: r"(?:https?://|\bwww\.)[a-z\d-]+(?:\.[a-z\d-]+)*(?:/\S*[\w/])?",
    Type.CHANNEL: r"(?<=')[\w-]+(?=' channel\b)",
    Type.FILE_NAME: r"(?<=')[\w-]+\.[a-z]{2,4}(?=')",
    # A capitalised word inside a sentence. It is only a guess at a type, so it has rows of its own.
    Type.PERSON: r"(?<=[a-z,] )[A-Z][a-z]+\b",
}


def find(text: str, with_names: bool) -> set[tuple[Type, str]]:
    types = [kind for kind in PATTERNS if with_names or kind is not Type.PERSON]
    return {(kind, value) for kind in types for value in re.findall(PATTERNS[kind], text)}
