"""What other admission steps may set on the sidecar.

A second call of the webhook looks just like a pod whose author wrote a sidecar into it. So the sidecar is always built
anew, and takes from the one that it replaces only what cannot change its code, its verdicts or its confinement.
"""

import re

from judgeguard.api.base import Json

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?")
_SCALES = {
    "": 1.0,
    **{unit: 1000.0**-power for power, unit in enumerate("mun", 1)},
    **{unit: 1000.0**power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)},
}
# The types that the baseline Pod Security Standard allows.
_CONFINED_TYPES = {"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}


def carry_over(found: Json, sidecar: Json) -> Json:
    kept: Json = {"securityContext": _confinement(found.get("securityContext", {}), sidecar["securityContext"])}
    if "imagePullPolicy" in found and sidecar["imagePullPolicy"] != "Always":
        kept["imagePullPolicy"] = found["imagePullPolicy"]
    if found.get("resources") and not _starves(found["resources"], sidecar["resources"]):
        kept["resources"] = found["resources"]
    if "resizePolicy" in found:
        kept["resizePolicy"] = found["resizePolicy"]
    return sidecar | kept


def _confinement(found: Json, ours: Json) -> Json:
    kept = {field: found[field] for field in ("runAsUser", "runAsGroup") if found.get(field)}
    for field in ("seccompProfile", "appArmorProfile"):
        if found.get(field, {}).get("type") in ("RuntimeDefault", "Localhost"):
            kept[field] = found[field]
    if (label := found.get("seLinuxOptions")) and label.get("type", "") in _CONFINED_TYPES:
        kept["seLinuxOptions"] = {part: label[part] for part in ("level", "type") if part in label}
    dropped = {*ours["capabilities"]["drop"], *found.get("capabilities", {}).get("drop", [])}
    return ours | kept | {"capabilities": {"drop": sorted(dropped)}}


def _starves(found: Json, ours: Json) -> bool:
    """A sidecar with too little CPU runs out of time on its checks, which `onError: Allow` then passes."""
    limits = found.get("limits", {})
    return any(
        name in limits and _amount(limits[name]) < _amount(need) for name, need in ours.get("requests", {}).items()
    )


def _amount(quantity: str | float) -> float:
    parsed = _QUANTITY.fullmatch(str(quantity))
    return float(parsed[1]) * _SCALES[parsed[2] or ""] if parsed else 0
