"""The pages of clinicians and admins."""

from screenline.results.pages import admin, files, visit, worklist

ROUTERS = [worklist.router, visit.router, files.router, admin.router]
