"""The compiled half. The modules around it hold the types that users see."""

from typing import Any

class Error(RuntimeError): ...

def __getattr__(name: str) -> Any: ...
