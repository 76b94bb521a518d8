"""The proxy and the tokens that travel with a job."""

from __future__ import annotations

import os
import re

from kuntur.submit import values
from kuntur.submit.job import Job


def proxy(job: Job) -> None:
    command, name = "x509userproxy", job.text("x509userproxy")
    if not name and job.boolean("use_x509userproxy"):
        command = "use_x509userproxy"
        name = job.context.environ.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.geteuid()}"
    if not name:
        return
    path = job.path(name)
    job.set("x509userproxy", path)
    if job.context.check_files:
        _describe(job, command, path)


def _describe(job: Job, command: str, path: str) -> None:
    from kuntur.submit.proxy import proxy_attributes

    remedy = "Make a new one, for example with voms-proxy-init."
    try:
        attributes = proxy_attributes(path)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it holds no valid certificate"
        raise job.error(command, f"Can't read the proxy {path}: {reason}.", remedy) from None
    expiry = attributes["x509UserProxyExpiration"]
    if isinstance(expiry, int) and expiry < job.context.now + job.config.integer("CRED_MIN_TIME_LEFT"):
        state = "has expired" if expiry < job.context.now else "is about to expire"
        raise job.error(command, f"The proxy {path} {state}.", remedy)
    for attribute, value in attributes.items():
        job.set(attribute, value)


def bearer_token(job: Job) -> None:
    named = job.text("scitokens_file")
    name = named or job.context.environ.get("BEARER_TOKEN_FILE")
    is_automatic = (job.text("use_scitokens") or "").lower() == "auto"
    if not (name if is_automatic else job.boolean("use_scitokens", bool(named))):
        return
    if name:
        job.set("ScitokensFile", job.path(name))
    elif job.context.check_files:
        raise job.error("use_scitokens", "No token is named.", "Set scitokens_file, or export BEARER_TOKEN_FILE.")


def oauth_services(job: Job) -> None:
    """A service is listed as `name*handle` for each handle that a command gives it."""
    needed = []
    for service in values.words(job.text("use_oauth_services") or ""):
        pattern = re.compile(rf"{re.escape(service)}_oauth_(?:permissions|resource|options)(?:_(.+))?", re.IGNORECASE)
        found = filter(None, (pattern.fullmatch(job.written(name)) for name in job.macros.names()))
        needed += [f"{service}*{handle[1]}" if handle[1] else service for handle in found] or [service]
    if needed:
        job.set("OAuthServicesNeeded", ",".join(sorted(set(needed), key=str.lower)))
