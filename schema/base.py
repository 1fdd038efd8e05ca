"""The strict base class and the scalar types that all messages share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict

from livesysid.schema import limits


class Message(BaseModel):
    """Refuses unknown fields, NaN and Infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def _printable(text: str) -> str:
    if not text.isprintable() or text.isspace():
        raise ValueError("must be printable text")
    return text


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH), AfterValidator(_printable)]
Number = Annotated[float, Strict(), Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE, allow_inf_nan=False)]
Positive = Annotated[float, Strict(), Field(gt=0, le=limits.MAGNITUDE)]
Offset = Annotated[int, Strict(), Field(ge=0, le=2**53)]
Flag = Annotated[bool, Strict()]
