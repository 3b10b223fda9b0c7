"""Writes what is made from the declared options: type stubs, R's help page and tables in cli.md.

Run it with `make options` after changing a declaration. A test checks that they are current.
"""

import re
from pathlib import Path
from types import ModuleType

import elver.proto.keywords
import elver.workflows.keywords
from elver.cli.main import main
from elver.engine.options import GROUPS, Option, options_of
from elver.report.commands import flag

ROOT = Path(__file__).parent.parent
NOTE = "Written by docs/write_options.py. Change the declarations, and run `make options`."
# Where a stub finds each name that a declared type may use.
IMPORTS = {
    "collections.abc": ("Iterable", "Mapping", "Sequence"),
    "pathlib": ("Path",),
    "typing": ("Any", "TypedDict"),
    "..client": ("Client",),
    "..engine.arrays": ("Progress",),
    "..engine.options": ("Names",),
    "..gis.source": ("Data",),
}
# Any other option may be None, for its default. A job is always given these last two.
NEVER_NONE = ("Any", "Data", "Client", "Progress")


def typed_dict(declaring: type) -> list[str]:
    """The lines of a class's TypedDict, whose keys have their help as docstrings."""
    options = options_of(declaring)
    # A TypedDict cannot change a key that it inherits, so such a base is spelt out instead.
    bases = [
        base
        for base in declaring.__bases__
        if base.__module__ == declaring.__module__
        and all(options[key] == option for key, option in options_of(base).items())
    ]
    lines = []
    for key, option in options.items():
        if not any(key in options_of(base) for base in bases):
            is_whole = option.type.endswith("None") or option.type in NEVER_NONE
            lines.append(f"    {key}: {option.type}{'' if is_whole else ' | None'}")
            lines += [f'    """{as_keywords(option.described, "`{}`")}"""'] * bool(option.help)
    parents = ", ".join(base.__name__ for base in bases) or "TypedDict"
    return ["", f"class {declaring.__name__}({parents}, total=False):", *(lines or ["    pass"])]


def stub(module: ModuleType) -> str:
    """A TypedDict for each of the module's classes."""
    classes = [x for x in vars(module).values() if getattr(x, "__module__", "") == module.__name__]
    lines = [line for declaring in classes for line in typed_dict(declaring)]
    words = set(re.findall(r"\w+", "\n".join(line for line in lines if '"""' not in line)))
    used = {home: [name for name in names if name in words] for home, names in IMPORTS.items()}
    imports = [f"from {home} import {', '.join(names)}" for home, names in used.items() if names]
    return "\n".join([f"# {NOTE}", "", *imports, *lines, ""])


def as_keywords(text: str, form: str) -> str:
    """Spells each flag in a help text with underscores, in `form`."""
    return re.sub(r"--([a-z-]+)", lambda found: form.format(found[1].replace("-", "_")), text)


def by_group(command: str) -> list[tuple[str, str, dict[str, Option]]]:
    """The title, page and options of each group of a command's flags."""
    flags = main.commands[command].flags
    groups = ((*x, {y.name: y.option for y in flags if y.option.group is x}) for x in GROUPS)
    return [group for group in groups if group[2]]


def flag_table(command: str) -> list[str]:
    rows = ["| about | flags |", "| --- | --- |"]
    for title, page, options in sorted(by_group(command), key=lambda group: not group[1]):
        if title not in ("Connection", "Text files"):  # the page gives those once, for all
            flags = ", ".join(f"`{flag(name)}`" for name in options)
            rows.append(f"| {f'[{title}]({page})' if page else 'Others'} | {flags} |")
    return rows


def connection_table() -> list[str]:
    rows = ["| flag | variable | meaning |", "| --- | --- | --- |"]
    for name, option in options_of(elver.proto.keywords.Connection).items():
        rows.append(f"| `{flag(name)} {option.metavar}` | `{option.variable}` | {option.help} |")
    return rows


def with_tables(page: str) -> str:
    """Replaces the table that follows each `<!--flags:COMMAND-->`."""

    def table(found: re.Match[str]) -> str:
        rows = connection_table() if found[2] == "connection" else flag_table(found[2])
        return found[1] + "\n".join(rows) + "\n"

    return re.sub(r"(<!--flags:(\w+)-->\n\n)(?:\|.*\n)*", table, page)


def r_item(name: str, option: Option) -> str:
    text = re.sub(r"`(\w+)`", r"\\code{\1}", as_keywords(option.described, "`{}`"))
    form = f"\\code{{{option.metavar.rstrip(',.')}}}" if option.metavar else "\\code{TRUE}"
    return f"  \\item{{\\code{{{name}}}}}{{{form}. {text}}}".replace("%", "\\%")


def r_page() -> str:
    """A section of arguments for each of the R package's functions that has any of its own."""
    lines = [
        f"% {NOTE}",
        "\\name{elver_options}",
        "\\alias{elver_options}",
        "\\title{The named arguments of each function}",
        "\\description{",
        'Give several values as a vector, \\code{c("a", "b")}, and \\code{NAME=VALUE} as a named',
        "list or vector. A misspelt argument is an error that names it and the closest match.",
        "}",
    ]
    sections = {"Functions that use a model": options_of(elver.proto.keywords.Connection)}
    for command in re.findall(r"^elver_(\w+) <-", (ROOT / "r/R/jobs.R").read_text(), re.M):
        groups = by_group(command) if command in main.commands else []
        sections[f"elver_{command}"] = {
            name: option
            for title, _, options in groups
            for name, option in options.items()
            if title != "Connection"
        }
    for title, options in sections.items():
        if options:
            items = (r_item(name, option) for name, option in options.items())
            lines += [f"\\section{{{title}}}{{\\describe{{", *items, "}}"]
    return "\n".join([*lines, ""])


def written() -> dict[Path, str]:
    """Each file, and what it should hold."""
    return {
        ROOT / "proto/keywords.pyi": stub(elver.proto.keywords),
        ROOT / "workflows/keywords.pyi": stub(elver.workflows.keywords),
        ROOT / "r/man/elver_options.Rd": r_page(),
        ROOT / "docs/cli.md": with_tables((ROOT / "docs/cli.md").read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    for path, text in written().items():
        path.write_text(text, encoding="utf-8")
