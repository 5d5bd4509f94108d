import re

from scorewell.schemas.service import Catalog


def test_the_catalog_lists_parameters_and_limits(server):
    catalog = Catalog.model_validate(server.get("/catalog"))
    forest = next(entry for entry in catalog.estimators if entry.name == "RandomForestClassifier")
    assert forest.params["n_estimators"] == 100
    assert "n_jobs" not in forest.params
    assert catalog.limits["max_json_bytes"] >= 256 * 2**20


def test_the_docs_page_needs_no_other_host(server):
    page = server.http.get("/", follow_redirects=True)
    links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(links) >= 2
    assert all(link.startswith("/") and server.http.get(link).status_code == 200 for link in links)


def test_arrays_have_typed_schemas(server):
    schemas = server.get("/openapi.json")["components"]["schemas"]
    doubles = {"type": "array", "items": {"type": "number", "format": "double"}}
    assert doubles in schemas["ClassificationRequest"]["properties"]["y_score"]["anyOf"]
    assert "f1_macro" in schemas["ClassificationName"]["enum"]


def test_unknown_paths_and_methods_are_problems(server):
    for reply, status in ((server.http.get("/metric"), 404), (server.http.get("/splits"), 405)):
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")


def test_every_example_succeeds(server):
    ids, tried = {}, 0
    for path, methods in server.get("/openapi.json")["paths"].items():
        content = methods.get("post", {}).get("requestBody", {}).get("content", {})
        bodies = [
            {"json": example["value"]} for example in content.get("application/json", {}).get("examples", {}).values()
        ]
        bodies += [{"content": content["text/csv"]["example"]}] if "text/csv" in content else []
        assert bodies or not content, path
        for body in bodies:
            reply = server.http.post(path.format(id=ids.get(path.split("/")[1])), **body)
            assert reply.is_success, (path, reply.text)
            if reply.status_code == 202:
                ids["search"] = server.finish(reply.json())["id"]
            if reply.status_code == 201:
                ids["datasets"] = reply.json()["id"]
            tried += 1
    assert tried >= 9
