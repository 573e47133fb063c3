"""The flags that settle what a file leaves unsaid."""

from typing import Annotated

from typer import Option

Quantity = Annotated[
    str, Option("--quantity", metavar="NAME", help="What the sensors measure, if the file does not say.")
]
Timezone = Annotated[
    str | None,
    Option("--timezone", metavar="ZONE", help="Zone of times that have none, such as Europe/Berlin; else UTC."),
]
TimeFormat = Annotated[
    str | None, Option("--time-format", metavar="FORMAT", help="dmy, mdy, ymd, epoch, excel or a strptime pattern.")
]
Decimal = Annotated[str | None, Option("--decimal", metavar="MARK", help="The decimal mark: a point or a comma.")]
Encoding = Annotated[str | None, Option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16; else UTF-8.")]
