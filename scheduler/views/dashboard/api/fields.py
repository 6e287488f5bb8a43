"""Fields that several routes share."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from scheduler.urls import MAX_URL

_MOST_WORDS = 50  # each pattern or tag becomes a term of a query

Word = Annotated[str, Field(min_length=1, max_length=MAX_URL)]
Words = Annotated[list[Word], Field(default_factory=list, max_length=_MOST_WORDS)]
OneOrMore = Annotated[
    list[Word],
    Field(default_factory=list, max_length=_MOST_WORDS),
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given,
        json_schema_input_type=Word | Annotated[list[Word], Field(max_length=_MOST_WORDS)],
    ),
]

PageUrl = Annotated[
    str, Field(description="The page's URL.", examples=["https://example.com/terms"])
]
OnlyHost = Annotated[
    Word | None, Field(description="Only this host's pages.", examples=["example.com"])
]
MATCH = Field(description="Only pages whose whole URL matches one of these patterns.")
TAG = Field(description="Only pages with one of these tags.")
