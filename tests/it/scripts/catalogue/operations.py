"""Prints the operations of Stripe's API or of one of Google's, as the vendor's own package describes them."""

import importlib
import json
import re
import sys
from pathlib import Path


def google(api, version):
    from googleapiclient.discovery_cache import get_static_doc

    document = json.loads(get_static_doc(api, version))

    def methods(resource):
        yield from resource.get("methods", {}).values()
        for inner in resource.get("resources", {}).values():
            yield from methods(inner)

    for method in methods(document):
        parameters = document["parameters"] | method.get("parameters", {})
        body = document["schemas"][method["request"]["$ref"]].get("properties", {}) if "request" in method else {}
        uploads = method.get("mediaUpload", {}).get("protocols", {}).values()
        for path in [document["servicePath"] + method["path"], *(upload["path"] for upload in uploads)]:
            yield {
                "method": method["httpMethod"],
                "path": path.replace("{userId}", "me"),
                "query": [name for name, parameter in parameters.items() if parameter["location"] == "query"],
                "body": list(body),
                "scopes": method.get("scopes"),
            }


def stripe():
    package, types = importlib.import_module("stripe"), importlib.import_module("stripe.params")
    for file in Path(package.__file__).parent.glob("_*_service.py"):
        for source in file.read_text().split("    def ")[1:]:
            params, request = re.search(r'"(\w+Params)"', source), re.search(r'_request\(\s*"(\w+)",\s*"(.+?)"', source)
            if params and request and hasattr(types, params[1]):
                place = "body" if request[1] == "post" else "query"
                names = list(getattr(types, params[1]).__annotations__)
                yield {"method": request[1].upper(), "path": request[2], place: names}


GOOGLE = {"gmail": ("gmail", "v1"), "google_calendar": ("calendar", "v3"), "google_drive": ("drive", "v3")}
print(json.dumps(list(stripe() if sys.argv[1] == "stripe" else google(*GOOGLE[sys.argv[1]]))))
