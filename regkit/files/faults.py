"""Turning whatever goes wrong with a file into one line that names it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeAlias

from regkit.base.errors import InputError, RegkitError

PathLike: TypeAlias = str | os.PathLike[str]

# What to install for a module, where its name alone would not do. The bounds are those in pyproject.toml.
PACKAGES = {
    **{f"bioio_{maker}": f'bioio bioio-{maker} "xsdata<27"' for maker in ("lif", "nd2")},
    "nrrd": "pynrrd",
    "zarr": '"zarr>=3"',
}


def require(module: str, purpose: str) -> None:
    """Give the install line if an optional library is missing."""
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}: pip install {PACKAGES.get(module, module)}")


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Report any failure in this block as an `InputError` that starts with `path`.

    Decoders raise every kind of exception on a damaged file, so every kind is caught.
    """
    try:
        yield
    except RegkitError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: cannot be read as {what}: its text is not UTF-8; save it as UTF-8"
        ) from error
    except ImportError as error:
        raise InputError(f"{path}: a library that it needs cannot be loaded: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory to read it") from error
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{path}: cannot be read as {what}: {cause}") from error
