"""From librdkafka's words for a failed connection to the setting that cures it. Its error codes are too coarse."""

import re


def why_rejected(cause: str, brokers: str) -> str | None:
    """The whole message, where a broker answered and another try would end the same way."""
    if "Authentication failed" in cause:
        return (
            f"Kafka at {brokers} refused the login. Check sasl.username and sasl.password in [kafka], "
            "and that the user has a password for this sasl.mechanism."
        )
    if offered := re.search(r"Unsupported SASL mechanism: broker's supported mechanisms: (\S+)", cause):
        return f"Kafka at {brokers} does not take this sasl.mechanism. Set it in [kafka] to one of {offered[1]}."
    if "certificate verify failed" in cause:
        return (
            f"The certificate of Kafka at {brokers} is not trusted. Set ssl.ca.location in [kafka] to the PEM file of "
            "its authority, and see that it has not expired and names the host as bootstrap.servers does."
        )
    return None


def what_to_check(cause: str) -> str:
    if re.search("Disconnected|handshake failed", cause):
        return (
            "Check that security.protocol in [kafka] is that of this port: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."
        )
    return "Check the [kafka] settings."


def what_to_correct(cause: str) -> str:
    """For settings with which no client can be made."""
    if "No provider for SASL mechanism GSSAPI" in cause:
        return (
            "this build of librdkafka has no Kerberos, which is the default. "
            "Set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."
        )
    if file := re.search(r"(ssl\.\w+\.location) failed", cause):
        return f"{file[1]} must name a PEM file that can be read. {cause}."
    return f"{cause.rstrip('.')}."
