"""The templates of all pages."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from chordae.core.version import __version__

HERE = Path(__file__).parent


class Compiled(FileSystemBytecodeCache):
    """Compiling a template takes several times as long as filling it, so it is kept as Python keeps its modules."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # Jinja then compiles the template again.
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # A read-only install compiles in every run.
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


def render(template: str, **content: Any) -> str:
    return templates().get_template(template).render({"version": __version__} | content)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        # Jinja notices a changed template, but not a change of the options below.
        bytecode_cache=Compiled(str(HERE / "__pycache__"), f"template-%s-{__version__}.cache"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
