"""The forms of a report."""

import json

from lowering.report import Finding, to_sarif


def test_a_sarif_message_has_no_placeholder_or_link():
    log = json.loads(to_sarif([Finding("@{0} is [x](y)", rule="r")], {"r": "A rule"}, "1"))
    assert log["runs"][0]["results"][0]["message"] == {"text": "@{{0}} is [x] (y)"}
