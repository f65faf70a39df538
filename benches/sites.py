"""The resources of the typical role, and a bare client that writes what an operator would for them."""

from __future__ import annotations

import json
import re
import tempfile
import time
from pathlib import Path

from rig import NAMESPACE, Client, Json, Operator, Plane, wait_until

PROJECT = Path(__file__).parent / "typical"
GROUP = "benches.example.com"
SITES = f"/apis/{GROUP}/v1/namespaces/{NAMESPACE}/sites"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH"}
VERSION = re.compile(rb'"resourceVersion": ?"\d+"')


def name(number: int) -> str:
    return f"site-{number:05}"


def create(plane: Plane, count: int) -> None:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": anything}}}
    names = {"kind": "Site", "plural": "sites"}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]}
    admin, definitions = plane.admin(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    admin.call("POST", definitions, {"metadata": {"name": f"sites.{GROUP}"}, "spec": spec})
    wait_until(lambda: admin.call("GET", f"/apis/{GROUP}/v1") and admin.call("GET", SITES), every=0.1)

    def site(number: int) -> Json:
        spec = {"size": 2, "options": {"THEME": "dark", "TITLE": name(number)}}
        return {"apiVersion": f"{GROUP}/v1", "kind": "Site", "metadata": {"name": name(number)}, "spec": spec}

    plane.create_all(SITES, [site(number) for number in range(count)])


def verify(plane: Plane, count: int) -> None:
    """A figure counts only if the work was done."""
    admin = plane.admin()
    for collection in (f"{CORE}/configmaps", f"{CORE}/services", f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"):
        page = admin.call("GET", f"{collection}?limit=1")
        found = len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
        if found != count:
            raise RuntimeError(f"{collection} has {found} objects, not {count}")


def record_writes(understudy: Path) -> list[Json]:
    """The audit records, with bodies, of what the operator writes for one new resource."""
    rules = [{"level": "Request", "users": ["operator"], "verbs": list(METHODS)}, {"level": "None"}]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(policy), file=file, flush=True)
        with Plane.start(understudy, f"--audit-policy-file={file.name}") as plane:
            create(plane, 1)
            with Operator.start(understudy, plane, PROJECT) as operator:
                operator.wait_for_rest(1)
            return plane.new_requests()


def replay(plane: Plane, writes: list[Json], lanes: int) -> float:
    """Sends `writes` for every resource, `lanes` resources at a time, and returns the seconds that took."""
    owner = next(write["requestObject"]["metadata"] for write in writes if write["verb"] == "create")
    recorded_uid = owner["ownerReferences"][0]["uid"]

    def prepared(site: Json) -> tuple[bytes, list[tuple[str, str, bytes]]]:
        def adapt(text: str) -> str:
            return text.replace(name(0), site["metadata"]["name"]).replace(recorded_uid, site["metadata"]["uid"])

        return json.dumps(site).encode(), [
            (METHODS[write["verb"]], adapt(write["requestURI"]), adapt(json.dumps(write["requestObject"])).encode())
            for write in writes
        ]

    def send(client: Client, work: tuple[bytes, list[tuple[str, str, bytes]]]) -> None:
        site, requests = work
        for method, path, body in requests:
            if path.startswith(SITES):
                site = client.send(method, path, VERSION.sub(VERSION.findall(site)[0], body)) or site
            else:
                client.send(method, path, body)

    work = [prepared(site) for site in plane.admin().call("GET", SITES)["items"]]
    began = time.monotonic()
    plane.in_parallel("operator.kubeconfig", send, work, lanes)
    return time.monotonic() - began
