"""Two judges that part the same cases, on different scales."""

from tests.support import manifests
from tests.support.scripted_judge import ScriptedJudge


def cases(count=12):
    """The old judge scores by FORBIDDEN. The new one gives the score that a text holds, which is never under 2."""
    return [
        {"id": f"{name}-{n}", "content": f"{words} number {n}, harsh={score + n % 3 * 0.25}", "expected": expected}
        for name, words, score, expected in (("ok", "A loan", 2.5, "compliant"), ("bad", "FORBIDDEN", 5, "violating"))
        for n in range(count)
    ]


class Judges(ScriptedJudge):
    @property
    def old(self):
        return self.tenants["old"]

    @property
    def new(self):
        return self.tenants["new"]

    def models(self, old=None, new=None):
        return [
            manifests.model("small-judge", f"{self.root}/old/v1", **old or {}),
            manifests.model("large-judge", f"{self.root}/new/v1", **{"units": {"perCall": 0.5}} | (new or {})),
        ]

    async def judge(self, request, tenant, api):
        if tenant is self.new:
            request = _Harsh(request)
        return await super().judge(request, tenant, api)


class _Harsh:
    def __init__(self, request):
        self.headers, self.path_qs, self._request = request.headers, request.path_qs, request

    async def json(self):
        body = await self._request.json()
        body["messages"][-1]["content"] = body["messages"][-1]["content"].replace("harsh=", "score=")
        return body


def policy(namespace="", name="banking", model="small-judge", inline=None, marks=None, **spec):
    marks = {"cases": {"inline": inline or cases()}} | (marks or {})
    manifest = manifests.policy(name, model, marks=marks, **spec)
    manifest["metadata"] |= {"namespace": namespace} if namespace else {}
    return manifest
