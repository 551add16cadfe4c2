"""The zip container of an xlsx, xlsb or ods workbook."""

import io
import posixpath
from xml.etree import ElementTree
from zipfile import ZipFile

from gdtui.data.readers.files import validate_size


class WorkbookArchive:
    """Part names are case-insensitive (ECMA-376, part 2), and some writers separate them with backslashes."""

    def __init__(self, data: bytes) -> None:
        self._zip_file = ZipFile(io.BytesIO(data))
        members = self._zip_file.infolist()
        validate_size(sum(member.file_size for member in members))
        self._members = {_normalize_name(member.filename): member for member in members}

    def __contains__(self, part_name: str) -> bool:
        return _normalize_name(part_name) in self._members

    def read_part(self, part_name: str) -> bytes:
        return self._zip_file.read(self._members[_normalize_name(part_name)])

    def find_workbook_part(self) -> str:
        """Return the name of the workbook part of an xlsx or xlsb workbook."""
        for part_name in ("xl/workbook.xml", "xl/workbook.bin"):
            if part_name in self:
                return part_name
        relationships = ElementTree.fromstring(self.read_part("_rels/.rels"))
        return next(
            entry.attrib["Target"] for entry in relationships if entry.attrib["Type"].endswith("/officeDocument")
        )

    def read_related_part(self, source_name: str, relationship_id: str) -> bytes:
        """Return the part that `relationship_id` refers to in the part `source_name`."""
        directory, file_name = posixpath.split(source_name)
        relationships = ElementTree.fromstring(self.read_part(f"{directory}/_rels/{file_name}.rels"))
        target = next(entry.attrib["Target"] for entry in relationships if entry.get("Id") == relationship_id)
        return self.read_part(posixpath.join(directory, target))


def _normalize_name(part_name: str) -> str:
    return posixpath.normpath(part_name.replace("\\", "/")).lstrip("/").lower()
