"""Receive one file, as a request's body or in a form, without writing it to disk."""

import asyncio
from collections.abc import Callable

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from facecue_common.picture_calls import PICTURE_BYTES, TooManyBytesError

#: The name of a file that came without one.
UNNAMED = "-"
#: Room for a form's boundaries and headers.
_FORM_BYTES = 1 << 16


async def receive_file(request: Request, add: Callable[[bytes], None], seconds: float) -> str:
    """Hand the file to `add` as it comes, and give its name. Each MiB may take `seconds`."""
    if int(request.headers.get("content-length", 0)) > PICTURE_BYTES + _FORM_BYTES:
        raise TooManyBytesError
    kind, options = parse_options_header(request.headers.get("content-type"))
    try:
        # Any other type is ignored: curl calls every body a URL-encoded form.
        if kind.lower() != b"multipart/form-data":
            await _read(request, add, seconds)
            return UNNAMED
        form = _Form(options.get(b"boundary", b""), add)
        await _read(request, form.parser.write, seconds)
    except FormParserError as error:
        raise HTTPException(400, f"the form is malformed: {error}") from None
    except TimeoutError:
        raise HTTPException(
            408, f"less than 1 MiB came in {seconds:g} s", {"Connection": "close"}
        ) from None
    if not form.whole:
        raise HTTPException(400, "the form has no file, or ends before its closing boundary")
    return form.name


async def _read(request: Request, add: Callable[[bytes], object], seconds: float) -> None:
    received = 0
    async with asyncio.timeout(seconds) as timeout:
        async for chunk in request.stream():
            mebibytes, received = received >> 20, received + len(chunk)
            if received > PICTURE_BYTES + _FORM_BYTES:
                raise TooManyBytesError
            if received >> 20 > mebibytes:
                timeout.reschedule(asyncio.get_running_loop().time() + seconds)
            add(chunk)


class _Form:
    """A form with one part. Starlette's own reader would put a large one in a temporary file."""

    def __init__(self, boundary: bytes, add: Callable[[bytes], None]) -> None:
        self.name, self.whole = UNNAMED, False
        self._begun, self._header = False, bytearray()
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_value": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_end": self._read_header,
                "on_part_data": lambda data, start, end: add(data[start:end]),
                "on_end": self._end,
            },
        )

    def _begin(self) -> None:
        if self._begun:
            raise HTTPException(
                400, "a form must hold one picture and nothing else; settings go in the query"
            )
        self._begun = True

    def _read_header(self) -> None:
        if name := parse_options_header(bytes(self._header))[1].get(b"filename"):
            self.name = name.decode(errors="replace")
        self._header.clear()

    def _end(self) -> None:
        self.whole = self._begun
