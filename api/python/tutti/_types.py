"""What the collectives take."""

from typing import Any, Protocol, TypeAlias


class HasBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class HasDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = HasBuffer | HasDLPack
