"""Users of the broker's SASL_SSL listener, with rights that are read from the manual's table."""

import re
from typing import NamedTuple

from confluent_kafka import admin

from deploy.local_kafka import RESTRICTED_PASSWORD, RESTRICTED_USER
from tests.program import ROOT, wait_until

MANUAL = ROOT / "docs" / "operations.md"
PASSWORD = "correct-horse-7"
RESOURCES = {"topic": "TOPIC", "group": "GROUP", "transactional": "TRANSACTIONAL_ID"}


class Right(NamedTuple):
    resource: str
    operation: str
    purpose: str


_TABLE = MANUAL.read_text().partition("## Rights")[2].partition("\n## ")[0]
RIGHTS = [Right(*cells) for cells in re.findall(r"^\| (.+) \| ([A-Z]\w+) \| (.+) \|$", _TABLE, re.MULTILINE)]


def rights_for(*purposes):
    return [right for right in RIGHTS if right.purpose.startswith(purposes)]


def restricted_login(broker):
    """The [kafka] settings of a user who has no rights yet, on the listener without TLS."""
    login = {"sasl.mechanism": "PLAIN", "sasl.username": RESTRICTED_USER, "sasl.password": RESTRICTED_PASSWORD}
    return {"bootstrap.servers": broker.sasl_address, "security.protocol": "SASL_PLAINTEXT"} | login


def add_user(job, user):
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    change = admin.UserScramCredentialUpsertion(user, scram, PASSWORD.encode())
    job.admin.alter_user_scram_credentials([change])[user].result()
    wait_until(lambda: job.admin.describe_user_scram_credentials([user])[user].exception() is None)


def allow(job, user, rights):
    bindings = [binding for right in rights for binding in _bindings(job, f"User:{user}", right)]
    for future in job.admin.create_acls(bindings).values():
        future.result()


def _bindings(job, principal, right):
    named = [each.replace("NAME", job.name) for each in re.findall("`(.*)`", right.resource)]
    kind = admin.ResourceType[next(kind for word, kind in RESOURCES.items() if word in right.resource)]
    pattern = admin.ResourcePatternType["PREFIXED" if "prefixed" in right.resource else "LITERAL"]
    operation = admin.AclOperation[re.sub(r"\B(?=[A-Z])", "_", right.operation).upper()]
    for name in named or (job.events_topic, job.labels_topic):
        yield admin.AclBinding(kind, name, pattern, principal, "*", operation, admin.AclPermissionType.ALLOW)
