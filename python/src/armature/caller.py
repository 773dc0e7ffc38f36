from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

Call = Callable[[str, Mapping[str, Any]], Any]

#: The default of an argument for which None means something.
OMIT: Any = object()


class Caller:
    """The base class of the generated tool classes."""

    def __init__(self, call: Call) -> None:
        self._send = call

    def _call(self, name: str, arguments: Mapping[str, Any], nullable: tuple[str, ...] = ()) -> Any:
        given = {key: value for key, value in arguments.items() if value is not (OMIT if key in nullable else None)}
        return self._send(name, given)
