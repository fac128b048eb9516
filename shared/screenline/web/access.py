"""Who is calling the API, and what they may do."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from screenline.bootstrap import Context
from screenline.store import tokens
from screenline.store.tokens import Caller

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def context_of(request: Request) -> Context:
    return request.app.state.context


def admit(request: Request, caller: Caller, roles: tuple[str, ...]) -> Caller:
    request.app.state.rate_limit.admit(caller.token)
    if not caller.may(*roles):
        raise HTTPException(
            403, f"this needs the role {' or '.join((*roles, 'admin'))}, and yours is {caller.role}"
        )
    return caller


def bearer_of(*roles: str) -> Callable[..., Any]:
    def caller(request: Request, credentials: Bearer) -> Caller:
        found = None
        if credentials:
            with context_of(request).db.read() as connection:
                found = tokens.identify(connection, credentials.credentials)
        if found is None:
            raise HTTPException(
                401, "the token is missing, unknown, expired or revoked", {"WWW-Authenticate": "Bearer"}
            )
        return admit(request, found, roles)

    return caller


Uploader = Annotated[Caller, Depends(bearer_of("uploader"))]
Clinician = Annotated[Caller, Depends(bearer_of("clinician"))]
Admin = Annotated[Caller, Depends(bearer_of())]
Anyone = Annotated[Caller, Depends(bearer_of(*tokens.ROLES))]
