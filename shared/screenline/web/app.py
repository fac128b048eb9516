"""Builds an app from routers."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from screenline.bootstrap import Context
from screenline.web.limits import RateLimit, SizeLimit
from screenline.web.problems import answer_with_problems


def create_app(
    context: Context, routers: Sequence[APIRouter], ready: Callable[[], object] | None = None
) -> FastAPI:
    """`ready` raises `Unavailable` while a server other than the database is away."""
    app = FastAPI(title="screenline", version=version("screenline"), redoc_url=None)
    app.state.context = context
    app.state.rate_limit = RateLimit(context.settings.requests_per_minute)
    app.add_middleware(SizeLimit, most=context.settings.max_upload_bytes)
    answer_with_problems(app)
    for router in routers:
        app.include_router(router)

    @app.get("/healthz", tags=["health"])
    async def alive() -> dict[str, str]:
        """The process is running."""
        return {"status": "ok"}

    @app.get("/readyz", tags=["health"])
    def ready_for_work() -> dict[str, str]:
        """The servers that it needs answer."""
        context.registry.names()
        if ready:
            ready()
        return {"status": "ok"}

    return app
