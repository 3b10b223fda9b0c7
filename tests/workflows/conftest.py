from tests.cli.conftest import elver, files, trained

__all__ = ["elver", "files", "trained"]
