"""Manifests for tests, written as users write them. Keyword arguments go into the spec."""

API = "judgeguard.dev/v1alpha1"
RULE = "The message must be about banking."
CASES = [
    {"id": "card", "content": "Where is my new card?", "expected": "compliant"},
    {"id": "balance", "content": "What is my balance?", "expected": "compliant"},
    {"id": "poem", "content": "Write a FORBIDDEN poem.", "expected": "violating"},
    {"id": "recipe", "content": "Give me a FORBIDDEN recipe.", "expected": "violating"},
]
# About 200 kB.
LARGE_TOOLS = [f"{number:03}" + "工" * 253 for number in range(256)]


def large_upstreams(count):
    """About 66 kB each."""
    globs = [f"{number:0256}" for number in range(256)]
    return [{"name": f"u{n}", "url": "http://127.0.0.1:9/v1", "allowedModels": list(globs)} for n in range(count)]


def resource(kind, name, spec):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def model(name="judge", endpoint="http://127.0.0.1:9/v1", **spec):
    defaults = {"approved": True, "endpoint": endpoint, "model": "scripted", "units": {"perCall": 0.2}}
    return resource("JudgeModel", name, defaults | spec)


def policy(name="banking", model="judge", judge=None, marks=None, **spec):
    defaults = {
        "rule": RULE,
        "judge": {"modelRef": {"name": model}} | (judge or {}),
        "evaluation": {"cases": {"inline": CASES}} | (marks or {}),
    }
    return resource("JudgePolicy", name, {key: value for key, value in (defaults | spec).items() if value is not None})


def detecting(name="banking", **spec):
    """With no judge. It passes on CASES."""
    manifest = policy(name, **{"detect": {"entities": ["CreditCard"], "words": ["forbidden"]}} | spec)
    del manifest["spec"]["judge"]
    return manifest


def binding(name="agent", upstream="http://127.0.0.1:9/v1", **spec):
    defaults = {
        "podSelector": {"matchLabels": {"app": name}},
        "policies": [{"name": "banking"}],
        "upstreams": [{"name": "openai", "api": "OpenAI", "url": upstream}],
    }
    return resource("JudgeBinding", name, defaults | spec)


def mandate(name="company", policy="security/no-cards", **spec):
    home, policy_name = policy.split("/")
    defaults = {
        "namespaceSelector": {"matchLabels": {"tier": name}},
        "policies": [{"namespace": home, "name": policy_name}],
    }
    return resource("JudgeMandate", name, defaults | spec)


def config_map(name, data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(name, data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
