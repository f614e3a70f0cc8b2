"""A request whose parameters are wrong gets one line, as every other refusal does."""

from collections.abc import Collection, Iterator

from fastapi import HTTPException, Request
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from twin.inputs.texts import suggestion


class Refusal(BaseModel):
    detail: str = Field(description="The cause and a hint.")


def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{each['loc'][-1]}: {each['msg'][:1].lower()}{each['msg'][1:]}" for each in error.errors())
    return JSONResponse({"detail": "; ".join(faults)}, 422)


def refuse_unknown(name: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise HTTPException(422, f"there is no {name} {value!r}; {suggestion(value, sorted(known))}")


async def known_parameters(request: Request) -> None:
    """A misspelt filter would otherwise let everything through. A client may send its `epoch` with every request."""
    known = {"epoch", *_parameters(request.scope["route"].dependant)}
    for name in request.query_params:
        refuse_unknown("parameter", name, known)


def _parameters(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for each in dependant.dependencies:
        yield from _parameters(each)
