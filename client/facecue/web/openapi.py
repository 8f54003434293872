"""The HTTP API's OpenAPI description, from which its query fields are also read."""

from typing import Any

from facecue.face import VIEWS
from facecue.profiles.names import PROFILES
from facecue.web.uploads import UNNAMED
from facecue_common.frames import DEFAULT_MIN_FACE, SMALLEST_MIN_FACE
from facecue_common.picture_calls import PICTURE_BYTES

FACES, HEALTH = "/v1/faces", "/v1/health"


def _value(kind: str, meaning: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": meaning, **more}


def _optional(kind: str, meaning: str, **more: Any) -> dict[str, Any]:
    return _value(kind, meaning, nullable=True, **more)


def _exactly(count: int, items: dict[str, Any]) -> dict[str, Any]:
    return {"items": items, "minItems": count, "maxItems": count}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": list(properties), "properties": properties}


def _answer(meaning: str, schema: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    return {"description": meaning, "content": content}


#: The schema of each field of a `FaceQuery`.
FIELDS = {
    "profile": _value("string", "By default fast, or that of --model", enum=list(PROFILES)),
    "threshold": _value(
        "number", "The lowest score reported; by default the model's own", minimum=0, maximum=1
    ),
    "min_face": _value(
        "number",
        f"The smallest face wanted, in pixels; by default they are sought from {DEFAULT_MIN_FACE}",
        minimum=SMALLEST_MIN_FACE,
    ),
    "max_face": _value("number", "The largest face wanted, in pixels; by default any"),
    "rotated": _value("boolean", "Look for faces at any roll", default=False),
}
_SCHEMAS = {
    "Face": _object(
        box=_value("array", "x, y, width and height", **_exactly(4, {"type": "integer"})),
        score=_value("number", "Calibrated confidence, from 0 to 1"),
        view=_optional("string", "How far the face is turned", enum=[*VIEWS, None]),
        yaw=_optional("number", "Degrees, positive toward the picture's right"),
        track=_optional("integer", "Always null: only video has tracks"),
        landmarks=_optional(
            "array",
            "x and y of two eyes, the nose and two mouth corners; of a pair, picture-left first",
            **_exactly(5, {"type": "array", **_exactly(2, {"type": "number"})}),
        ),
        roll=_optional("number", "Degrees, clockwise in the picture, from -180 to 180"),
    ),
    "Faces": _object(
        source=_value("string", f"The file's name in the form, or {UNNAMED}"),
        width=_value("integer", "Of the upright picture, in which all positions are"),
        height=_value("integer", "Of the upright picture"),
        faces=_value("array", "Best first", items={"$ref": "#/components/schemas/Face"}),
    ),
    "Health": _object(status=_value("string", "Always serving")),
    "Error": _object(error=_value("string", "The cause")),
}
_ERRORS = {
    "400": "A query field or the form is wrong",
    "401": "The token is missing or wrong",
    "403": "The request came from another site's page",
    "408": "The body came too slowly",
    "413": f"The file has more than {PICTURE_BYTES >> 20} MiB",
    "422": "The file is not a picture, is damaged, or has too many pixels",
    "500": "Detection failed on this picture",
    "503": "The server is full or stopping: try again",
}


def description(protected: bool) -> dict[str, Any]:
    file = {"type": "string", "format": "binary"}
    faces = {
        "operationId": "findFaces",
        "summary": "Find the faces in a picture",
        "parameters": [{"name": name, "in": "query", "schema": s} for name, s in FIELDS.items()],
        "requestBody": {
            "description": "A JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PGM/PPM file",
            "required": True,
            "content": {
                "application/octet-stream": {"schema": file},
                "multipart/form-data": {"schema": _object(file=file)},
            },
        },
        "responses": {"200": _answer("One record, as from --format jsonl", "Faces")}
        | {status: _answer(meaning, "Error") for status, meaning in _ERRORS.items()},
    }
    health = {
        "operationId": "checkHealth",
        "summary": "Ask whether the server is serving",
        "security": [],
        "responses": {"200": _answer("It is", "Health"), "503": _answer("It is stopping", "Error")},
    }
    return {
        "openapi": "3.0.3",
        "info": {"title": "facecue", "version": "1"},
        "paths": {FACES: {"post": faces}, HEALTH: {"get": health}},
        "security": [{"token": []}] if protected else [],
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
