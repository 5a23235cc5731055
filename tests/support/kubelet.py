"""What the kubelet makes of a container's variables."""

import re


def environment(container, sources=None):
    """`sources` holds the keys of the one ConfigMap that `envFrom` and `valueFrom` may name."""
    sources = sources or {}
    values = dict(sources) if container.get("envFrom") else {}
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            text = variable.get("value", "")
            values[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda found: values.get(found[1], found[0]), text)
        elif (key := variable["valueFrom"]["configMapKeyRef"]["key"]) in sources:
            values[variable["name"]] = sources[key]
    return values
