"""Reasons not to open a data directory. Each reads as one line for the operator."""


class StorageError(Exception):
    pass


class Damage(StorageError):
    """A file is missing or is not what was written."""

    def __init__(self, file: str, offset: int, problem: str) -> None:
        super().__init__(f"{file} is damaged at offset {offset}: {problem}")
        self.file, self.offset = file, offset


class NewerFormat(StorageError):
    """A later release wrote this; nothing here may change it."""
