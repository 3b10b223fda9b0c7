"""What the registry refuses, and why."""


class RegistryError(Exception):
    """`reason` is stable, for programs. The message says what to do next."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Invalid(RegistryError):
    """A name, reference or note is malformed."""


class Missing(RegistryError):
    """There is no such model, version, alias, job or token."""


class Conflict(RegistryError):
    """The registry is not in the state that the change needs."""


class Full(RegistryError):
    """The queue or the disk has no room."""


class Damaged(RegistryError):
    """Stored bytes do not match their checksum."""


class Unreachable(RegistryError):
    """The database does not answer. The same call may work later."""
