"""Other admission steps, as their manuals and source describe them, and what the kubelet would make of the result."""

import json

PROBES = {"startupProbe": "startupz", "livenessProbe": "livez"}
ASSIGNED_USER = 1000680000
RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
RESTRICTED["seccompProfile"] = {"type": "RuntimeDefault"}


def containers(spec):
    return [*spec.get("initContainers", []), *spec["containers"]]


def order(spec):
    return [container["name"] for container in containers(spec)]


def _container(name, **fields):
    return {"name": name, "image": name} | fields


def istio(spec, *, native, cni):
    """A native proxy goes first, after the network's set-up. Beside a classic one, istio-init goes last."""
    if "istio-proxy" not in order(spec):
        setup, own = _container("istio-validation" if cni else "istio-init"), spec.get("initContainers", [])
        if native:
            spec["initContainers"] = [setup, _container("istio-proxy", restartPolicy="Always"), *own]
        else:
            spec["initContainers"] = [setup, *own] if cni else [*own, setup]
            spec["containers"].append(_container("istio-proxy"))
    proxy = next(container for container in containers(spec) if container["name"] == "istio-proxy")
    table = _probe_table(proxy)
    for container in containers(spec):
        for kind, ending in PROBES.items():
            request = container.get(kind, {}).get("httpGet")
            if request and request["port"] != 15020:
                path = f"/app-health/{container['name']}/{ending}"
                table[path] = {"httpGet": dict(request)}
                request.update(path=path, port=15020)
    others = [variable for variable in proxy.get("env", []) if variable["name"] != "ISTIO_KUBE_APP_PROBERS"]
    proxy["env"] = [*others, {"name": "ISTIO_KUBE_APP_PROBERS", "value": json.dumps(table)}]


def _probe_table(proxy):
    tables = [v["value"] for v in proxy.get("env", []) if v["name"] == "ISTIO_KUBE_APP_PROBERS"]
    return json.loads(tables[0]) if tables else {}


def linkerd(spec, *, native, cni):
    """It rewrites no probe. A native proxy goes first, after the set-up; otherwise the set-up goes last."""
    if "linkerd-proxy" not in order(spec):
        setup, own = _container("linkerd-network-validator" if cni else "linkerd-init"), spec.get("initContainers", [])
        if native:
            spec["initContainers"] = [setup, _container("linkerd-proxy", restartPolicy="Always"), *own]
        else:
            spec["initContainers"] = [*own, setup]
            spec["containers"].insert(0, _container("linkerd-proxy"))


def openshift(spec):
    """The restricted-v2 constraint fills in a user from the namespace's range, and the pod's SELinux level."""
    spec.setdefault("securityContext", {}).setdefault("seLinuxOptions", {"level": "s0:c26,c15"})
    for container in containers(spec):
        container.setdefault("securityContext", {}).setdefault("runAsUser", ASSIGNED_USER)


def overcommit(spec):
    """As OpenShift's ClusterResourceOverride does, it sets requests as a share of limits."""
    for container in containers(spec):
        if container.get("resources", {}).get("limits", {}).get("memory") == "512Mi":
            container["resources"]["requests"]["memory"] = "256Mi"


def proxy(spec):
    """Gives every container the cluster's proxy, whatever it has already."""
    for container in spec["containers"]:
        if not any(variable["name"] == "HTTP_PROXY" for variable in container.get("env", [])):
            added = [{"name": "HTTP_PROXY", "value": "http://proxy:3128"}, {"name": "NO_PROXY", "value": ".svc"}]
            container["env"] = container.get("env", []) + added


AWS_REGION = {"AWS_STS_REGIONAL_ENDPOINTS": "regional", "AWS_DEFAULT_REGION": "eu-west-1", "AWS_REGION": "eu-west-1"}
# Each one's volume, its audience, the token's path and the variable that names it, and the other variables.
CLOUDS = {
    "IRSA": (
        "aws-iam-token",
        "sts.amazonaws.com",
        "/var/run/secrets/eks.amazonaws.com/serviceaccount/token",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        AWS_REGION | {"AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/agent"},
    ),
    "PodIdentity": (
        "eks-pod-identity-token",
        "pods.eks.amazonaws.com",
        "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        AWS_REGION | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://pod-identity.example/v1/credentials"},
    ),
    "Entra": (
        "azure-identity-token",
        "api://AzureADTokenExchange",
        "/var/run/secrets/azure/tokens/azure-identity-token",
        "AZURE_FEDERATED_TOKEN_FILE",
        {"AZURE_CLIENT_ID": "client", "AZURE_TENANT_ID": "tenant", "AZURE_AUTHORITY_HOST": "https://login.example/"},
    ),
}


def cloud(spec, *, kind, skip=()):
    """It adds to each container, and to the pod, what that does not have yet."""
    name, audience, path, token_variable, others = CLOUDS[kind]
    folder, _, file = path.rpartition("/")

    def add(owner, field, entries):
        known = {entry["name"] for entry in owner.setdefault(field, [])}
        owner[field] += [entry for entry in entries if entry["name"] not in known]

    token = {"serviceAccountToken": {"audience": audience, "path": file}}
    add(spec, "volumes", [{"name": name, "projected": {"sources": [token]}}])
    for container in containers(spec):
        if container["name"] not in skip:
            variables = others | {token_variable: path}
            add(container, "env", [{"name": key, "value": value} for key, value in variables.items()])
            add(container, "volumeMounts", [{"name": name, "mountPath": folder, "readOnly": True}])


def has_identity(container, kind):
    """Whether it has all of that cloud's variables, and its token."""
    name, _, path, token_variable, others = CLOUDS[kind]
    stated = {variable["name"]: variable.get("value") for variable in container.get("env", [])}
    mounts = {mount["mountPath"]: mount["name"] for mount in container.get("volumeMounts", [])}
    return stated.items() >= (others | {token_variable: path}).items() and mounts.get(path.rpartition("/")[0]) == name


def probed(spec, name, kind):
    """The port and path that a probe reaches under strict mTLS, or None if it cannot get through."""
    at = order(spec).index(name)
    probe = containers(spec)[at][kind]
    if "exec" in probe:
        port, path = probe["exec"]["command"][-2:]
        return int(port), path
    running = [container for container in containers(spec)[:at] if container["name"] == "istio-proxy"]
    if not running or probe["httpGet"]["port"] != 15020:
        return None
    request = _probe_table(running[0])[probe["httpGet"]["path"]]["httpGet"]
    return request["port"], request["path"]
