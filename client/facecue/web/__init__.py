"""Everything served over HTTP, with Starlette on uvicorn."""
