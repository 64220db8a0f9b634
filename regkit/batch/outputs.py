"""A batch's outputs. It replaces or removes only what its records prove that it wrote."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from regkit.batch.records import Journal
from regkit.batch.stamps import Stamp
from regkit.files.atomic import DRAFT_PREFIX, check_outputs, identity, put_in_place, remove
from regkit.files.sidecars import believed, drafted
from regkit.files.stores import is_file
from regkit.job.run_table import make_folders


def from_folder(path: Path | str, folder: Path) -> str:
    """A path as the records hold it, so that the folder can be moved."""
    with suppress(ValueError):  # on another drive
        path = os.path.relpath(path, folder)
    return Path(path).as_posix()


class Outputs:
    """The files of the batch in `folder`.

    Workers write only drafts. A draft's digest goes into the records before the draft takes its name, so
    whenever a run is killed, the next can tell the batch's files from a user's.
    """

    def __init__(self, folder: Path, journal: Journal, inputs: Collection[Path], *, overwrite: bool) -> None:
        self._folder, self._journal, self._inputs, self._overwrite = folder, journal, inputs, overwrite
        self._sources = set(map(identity, inputs))
        self._proved: dict[Path, Stamp] = {}
        # Two batches may share a folder of outputs, but not their drafts.
        self._drafts = DRAFT_PREFIX + hashlib.sha256(bytes(folder.resolve())).hexdigest()[:10]

    def __contains__(self, path: object) -> bool:
        """Whether the batch wrote the file at `path`, as it is now."""
        if not isinstance(path, Path) or not is_file(path):
            return False
        if path in self._proved:
            return self._proved[path].fits(path)
        digests = self._journal.digests.get(from_folder(path, self._folder))
        if digests and (stamp := Stamp.of(path)).sha256 in digests:
            self._proved[path] = stamp
        return path in self._proved

    def draft(self, path: Path) -> Path:
        return path.resolve().parent / self._drafts / path.name

    @contextmanager
    def writing(self, paths: Collection[Path]) -> Iterator[None]:
        """Make sure that all of these may be written, and keep folders for their drafts in this block."""
        make_folders(paths)
        check_outputs(paths, inputs=self._inputs, overwrite=self._overwrite, own=self)
        drafts = list(map(self.draft, paths))
        try:
            make_folders(drafts)
            yield
        finally:
            for folder in {draft.parent for draft in drafts}:
                shutil.rmtree(folder, ignore_errors=True)

    def put(self, digests: Mapping[Path, str]) -> None:
        """Put the drafts with these digests in place."""
        check_outputs(digests, overwrite=self._overwrite, own=self)  # a long run leaves time for edits
        sidecars = (item for path in digests for item in drafted(self.draft(path), path).items())
        vouched = {**digests, **{path: Stamp.of(draft).sha256 for path, draft in sidecars}}
        self._journal.vouch({from_folder(path, self._folder): digest for path, digest in vouched.items()})
        put_in_place({path: self.draft(path) for path in digests})

    def remove(self, paths: Iterable[Path]) -> None:
        """Remove those of these files that are the batch's, so that they do not pass for a new answer's."""
        for path in paths:
            if path in self and identity(path) not in self._sources:
                if self._overwrite:
                    put_in_place({path: None})
                else:
                    for file in (path, *filter(self.__contains__, believed(path))):  # Others are a user's.
                        remove(file)
