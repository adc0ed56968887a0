"""The keys of a ConfigMap or Secret, or of the Secret that an object will make. None at all means "not known"."""

from __future__ import annotations

from kubeply.core.nodes import Node

# What cert-manager writes for a Certificate that asks for no further format.
_CERTIFICATE = {"tls.crt", "tls.key", "ca.crt"}


def held_keys(found: Node) -> set[str]:
    """One with no data is a stub, which a controller or a person fills in."""
    if found["type"].text == "kubernetes.io/service-account-token":
        return set()
    return {key for part in ("data", "binaryData", "stringData") for key in found[part].fields}


def made_keys(maker: Node, name: str) -> set[str]:
    spec = maker["spec"]
    match maker["kind"].text:
        case "ExternalSecret":
            return _fetched_keys(spec)
        case "SealedSecret" if spec["encryptedData"] and "sealedsecrets.bitnami.com/patch" not in _annotations(maker):
            return {*spec["encryptedData"].fields, *spec["template"]["data"].fields}
        case "SecretProviderClass":
            return {each["key"].text for each in spec["secretObjects"].named(name, "secretName")["data"]}
        case "Certificate" if not (spec["keystores"] or spec["additionalOutputFormats"]):
            return _CERTIFICATE
    return set()


def _annotations(sealed: Node) -> set[str]:
    return {key for each in (sealed, sealed["spec"]["template"]) for key in each["metadata"]["annotations"].fields}


def _fetched_keys(spec: Node) -> set[str]:
    template = spec["target"]["template"]
    written = set(template["data"].fields)
    is_added_to = spec["target"]["creationPolicy"].text == "Merge"
    if is_added_to or template["templateFrom"] or any("{{" in key for key in written):
        return set()
    # A template's keys replace those that were fetched.
    if written and template["mergePolicy"].text != "Merge":
        return written
    return set() if spec["dataFrom"] else written | {each["secretKey"].text for each in spec["data"]}
