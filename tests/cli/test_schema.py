"""The JSON Schema for editors says what the parser does."""

import json
import re

import pytest
from desk import BUILD, TOP
from jsonschema import Draft7Validator

SCHEMA = json.loads((TOP / "policy/policy.schema.json").read_text())
EVERY_KEY = {
    "$schema": "policy.schema.json",
    "extends": [],
    "workspace": {"root": ".", "readOnlyOutsideRoot": False},
    "filesystem": {
        "allowedReadPaths": ["/data"],
        "allowedWritePaths": ["~/out"],
        "blockedReadPaths": ["*.pem", "!ca.pem"],
        "blockedWritePaths": ["vendor"],
    },
    "commands": {"allowlist": ["git status"], "denylist": ["curl"]},
    "actions": {"push": "requires-approval", "npm publish": "deny"},
    "network": {
        "egress": "allow",
        "allow": ["*.example.com:443", "unix:/run/db.sock"],
        "allowPrivate": ["git.example.com", "172.16.0.0/12", "fd00::/8"],
        "deny": ["10.0.0.0/8"],
        "listen": ["0.0.0.0:3000"],
        "mocks": {"api.example.com:80": "127.0.0.1:9000"},
    },
    "identity": {
        "tokenScope": "inherit",
        "passEnv": ["GH_TOKEN"],
        "tokenCommands": {"TOKEN": ["mint"]},
        "durationMinutes": 0.5,
    },
    "tripwires": [
        {"name": "key", "path": "~/decoy", "response": "kill"},
        {"command": "nc"},
        {"connect": "*.example"},
    ],
    "retries": {"max": 5, "withinSeconds": 30, "response": "freeze"},
    "tools": {
        "allowlist": ["read", "mcp__*"],
        "args": {
            "read": {
                "path": {"required": True, "type": "string", "maxLength": 200},
                "limit": {"type": ["integer", "null"], "minimum": 1, "maximum": 500},
                "mode": {"enum": ["text", 2]},
            }
        },
    },
    "limits": {"memoryMB": 512, "processes": 100, "cpus": 1.5, "scratchMB": 64},
    "profiles": ["git"],
    "baseline": True,
}


def shape_of(node):
    if "enum" in node:
        return "choice"
    if "required" in node:
        return "record"
    if isinstance(node["type"], list):
        return " or ".join(node["type"])
    if node["type"] == "object":
        return "section" if node["additionalProperties"] is False else "map"
    return {"array": "list"}.get(node["type"], node["type"])


def keys_of(node, section=""):
    for name, member in node["properties"].items():
        assert member["description"]
        choices = {"choices": member["enum"]} if "enum" in member else {}
        yield {"section": section, "name": name, "shape": shape_of(member), **choices}
        if shape_of(member) == "section":
            yield from keys_of(member, name)


def test_the_schema_has_exactly_the_parsers_keys(desk):
    Draft7Validator.check_schema(SCHEMA)
    parsers = desk.run(BUILD / "tests/cli/list_keys").stdout.splitlines()
    assert sorted(json.dumps(key, separators=",:") for key in keys_of(SCHEMA)) == sorted(parsers)


@pytest.mark.parametrize("example", [*sorted((TOP / "policy/examples").iterdir()), EVERY_KEY])
def test_both_accept(desk, example):
    path = desk.policy(example)
    desk.picket("check", path)
    Draft7Validator(SCHEMA).validate(json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text())))


@pytest.mark.parametrize(
    "policy",
    [
        {"filesytem": {}},
        {"extends": [1]},
        {"extends": ""},
        {"tripwires": [{"name": "a"}]},
        {"tripwires": [{"path": "a", "command": "b"}]},
        {"tripwires": [{"path": "a", "response": "stop"}]},
        {"retries": {"withinSeconds": 5}},
        {"retries": {"max": 0}},
        {"tools": {"allowlist": "read"}},
        {"tools": {"args": {"read": {"path": {"type": "text"}}}}},
        {"filesystem": {"secretFiles": []}},
        {"filesystem": {"allowedReadPaths": "/data"}},
        {"filesystem": {"allowedReadPaths": ["!/data"]}},
        {"filesystem": {"blockedReadPaths": [""]}},
        {"network": {"egress": "deny"}},
        {"actions": {"push": "ask"}},
        {"actions": {"npm publish": True}},
        {"identity": {"durationMinutes": 0}},
        {"identity": {"durationMinutes": 5270401}},
        {"identity": {"passEnv": ["A-B"]}},
        {"identity": {"tokenCommands": {"TOKEN": []}}},
        {"baseline": "false"},
        {"limits": {"memoryMB": "512M"}},
        {"limits": {"memoryMB": 0}},
        {"limits": {"processes": 2.5}},
        {"limits": {"cpus": 0.001}},
        {"limits": {"scratchMB": 1e30}},
        {"limits": {"memory": 512}},
    ],
    ids=json.dumps,
)
def test_both_reject(desk, policy):
    desk.picket("check", desk.policy(policy), status=2)
    assert not Draft7Validator(SCHEMA).is_valid(policy)
