"""Reading what format 1 stored. Files stay as they are, and are upgraded as they are read."""

from datetime import datetime
from pathlib import Path
from typing import Any

from reale.errors import RealeError
from reale.files import read_json
from reale.registry import BUILT_IN_MODELS
from reale.runs.revisions import code_digest, own_files

FORMAT_VERSION = 2
# Format 1 hashed each model's source text. These are the hashes of the released models, which became revision 1.
RELEASED = """
ec32459120f0 3e21fded84e6 6120e055e96f 8c63bde3a7be 16ab354c6595 0e2a132335c4 905bd17f9144
a4f3c3007c74 d81b0e673b02 5f907fe1f6d7 9bfa15f71354 3dcbfe619bf0 16dca4ab7f49 5b4b58a17168
"""
UNRELEASED = "text "


def read_versioned(path: Path) -> dict[str, Any]:
    contents = read_json(path)
    if not isinstance(contents, dict) or "format_version" not in contents:
        raise RealeError(f"{path} is damaged: it has no format_version")
    if contents["format_version"] not in (1, FORMAT_VERSION):
        raise RealeError(f"{path} has format version {contents['format_version']}. Upgrade reale to read it")
    return contents


def read_record(path: Path) -> dict[str, Any]:
    record = read_versioned(path)
    if record["format_version"] == 1:
        try:
            identity = record["identity"]
            code, engine = identity.pop("model_code_hash"), identity.pop("engine_version")
            identity["revision"] = "1" if engine == 1 and code in RELEASED.split() else UNRELEASED + code
            is_capped = any(shortfall.startswith("epochs ") for shortfall in record["reduced_budget"])
            record["is_cut_short"] = is_capped and record["epochs"] == identity["settings"]["epochs"]
            if identity["model"] == "rules":  # it took every setting of an embedding, and used none
                identity["settings"], record["reduced_budget"] = {"paths": identity["settings"]["paths"]}, []
            if identity["model"] in ("rules", "hybrid"):
                identity["settings"]["hub_confidence"] = 1.0  # no rule followed all of a hub's facts
        except (KeyError, TypeError, AttributeError) as error:
            raise RealeError(f"{path} is damaged: {error}") from None
    return record | {"format_version": FORMAT_VERSION}


def present_revision(model: str, revision: str, finished: str) -> str:
    """The old hash of a user's model covered our text too, so its files' dates must show that it is unchanged."""
    if model in BUILT_IN_MODELS or not revision.startswith(UNRELEASED):
        return revision
    edited = max(file.stat().st_mtime for file in own_files(model))
    return f"1+{code_digest(model)}" if edited < datetime.fromisoformat(finished).timestamp() + 1 else revision
