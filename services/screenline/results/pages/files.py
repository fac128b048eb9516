"""The downloads that an upload's page links to."""

from fastapi import Request, Response

from screenline.results import api
from screenline.web.pages import page_router
from screenline.web.sessions import Anyone, Clinician

router = page_router()


@router.get("/uploads/{upload}/results")
async def download_results(
    request: Request, caller: Clinician, upload: str, format: api.Format = "xlsx"
) -> Response:
    return await api.upload_results(request, caller, upload, format)


@router.get("/uploads/{upload}/problems")
async def download_problems(request: Request, caller: Anyone, upload: str) -> Response:
    return await api.upload_problems(request, caller, upload)
