"""The JSON Schema of a project's documents, for editors."""

from __future__ import annotations

import json
from typing import Any

from kubeply.features.editor_schema.documents import DocumentSchemas


def editor_schema() -> dict[str, Any]:
    """A draft-07 schema of one document. It knows every version, so `build` may still refuse what it takes."""
    documents = DocumentSchemas()
    root = documents.any_document()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kubeply document",
        **root,
        "definitions": dict(sorted(documents.values.definitions.items())),
    }


def schema_text() -> str:
    """The schema as a file: a line for each definition, so that it is small and an upgrade's diff can be read."""
    schema = editor_schema()
    definitions = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(each)}" for name, each in schema.pop("definitions").items()
    )
    return f'{json.dumps(schema)[:-1]}, "definitions": {{\n{definitions}\n}}}}\n'
