"""What the engine refuses, and why."""


class InputError(ValueError):
    """The data or a setting is wrong. The message names which, and says what to do next."""


class NoSkillError(RuntimeError):
    """No model predicted held-out sites better than a constant."""


class DamagedModelError(RuntimeError):
    """Model bytes are truncated, altered, or from a newer Elver."""
