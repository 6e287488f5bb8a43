"""The OpenAPI document against the server. The client holds each other test's answers to it."""

import pytest
from jsonschema import Draft202012Validator, ValidationError

from tests.views.api.client import BEARER, validate


@pytest.fixture
async def served(api):
    return await api.get("/api/openapi.json")


async def test_it_has_the_routes_for_programs_and_no_others(api, served):
    routed = {
        (route.method.lower(), route.resource.canonical)
        for route in api.client.app.router.routes()
        if route.resource.canonical.startswith(("/api/", "/healthz", "/metrics"))
        and route.method != "HEAD"
    }
    described = {(method, path) for path, item in served["paths"].items() for method in item}
    assert routed == described >= {("get", "/api/pages"), ("post", "/api/add")}
    names = [served["paths"][path][method]["operationId"] for method, path in described]
    assert len(set(names)) == len(names)


async def test_it_says_truly_which_routes_need_the_token(empty, api, served):
    for path, item in served["paths"].items():
        for method, operation in item.items():
            status = 401 if operation.get("security", served["security"]) else 200
            await api.send(method, path, status, headers={})


async def test_its_schemas_are_sound_and_their_examples_fit(served):
    for schema in served["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
        for example in schema.get("examples", ()):
            Draft202012Validator(schema | {"components": served["components"]}).validate(example)


async def test_an_answer_that_strays_from_it_is_noticed(served):
    described = served["paths"]["/api/pause"]["post"]["responses"]["200"]
    validate({"pages": 1, "already": 0}, described)
    for wrong in ({"pages": 1}, {"pages": "1", "already": 0}, {"pages": 1, "already": 0, "x": 0}):
        with pytest.raises(ValidationError):
            validate(wrong, described)


async def test_it_and_the_server_agree_on_the_shape_of_a_body(crawl, api, served):
    described = served["paths"]["/api/pause"]["post"]["requestBody"]
    for body in ({"match": "*"}, {"match": ["*"]}, {"all": True, "host": None}):
        validate(body, described)
        await api.post("/api/pause", **body)
    for body in ({"match": 1}, {"match": ""}, {"match": ["*"] * 51}, {"all": 1}, {"every": True}):
        with pytest.raises(ValidationError):
            validate(body, described)
        await api.post("/api/pause", 400, **body)


async def test_it_allows_for_the_refusal_of_an_address_that_is_too_long(api, served):
    reply = await api.client.get("/api/pages", params={"tag": "a" * 2**16}, headers=BEARER)
    described = served["paths"]["/api/pages"]["get"]["responses"]["400"]
    assert (reply.status, reply.content_type in described["content"]) == (400, True)


async def test_an_unknown_route_or_method_is_told_in_json(api):
    reply = await api.client.get("/api/add", headers=BEARER)
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert "POST" in (await reply.json())["error"]
    reply = await api.client.get("/api/nothing", headers=BEARER)
    assert (reply.status, list(await reply.json())) == (404, ["error"])
    await api.send("get", "/api/pages", 403, headers=BEARER | {"Host": "stranger.test"})
