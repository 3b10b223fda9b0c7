"""What `map` gives back."""

from ..engine.records import Record


class MapResult(Record):
    output: str
    rows: int
    drawn: int  # fewer, where a page had to be thinned
    notices: list[str]
