"""Python's names, the flags, the JSON fields and the stored files of each release."""

import hashlib
import re

from surface import ROOT, facts

# What a later release has taken away, with an upgrade step in the changelog.
REMOVED = ["create_unbacked_symint"]


def test_every_name_flag_and_field_is_still_there(release, site):
    recorded = set((release / "surface.txt").read_text().splitlines())
    assert {each.split()[0] for each in recorded} == {"flag", "json", "python"}
    promised = {each for each in recorded if each.split()[1].split(".")[-1] not in REMOVED}
    assert sorted(promised - facts(site)) == []


def test_the_changelog_names_what_was_removed():
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert [name for name in REMOVED if f"`{name}`" not in changelog] == []


def test_its_manifest_means_what_it_meant(site):
    plugins = site.report("doctor")["plugins"]
    assert {each["name"]: each["status"] for each in plugins} == {
        "kept": "loaded",
        "retired": "disabled",
    }
    assert site.report("call", "kept::total", "sum", "[1,2]")["results"] == ["sum", 103]
    later = [each for each in site.report("audit")["findings"] if each["op"] == "site::later"]
    assert [(each["kind"], each["severity"]) for each in later] == [("no-kernel", "note")]


def test_its_lock_file_still_describes_the_deployment(site):
    def drift():
        findings = site.report("audit", "--lock", "site.lock")["findings"]
        return [each["message"] for each in findings if each["kind"] == "lock-drift"]

    # The plugin's bytes depend on the compiler.
    lock = site.folder / "site.lock"
    digest = hashlib.sha256(site.plugin.read_bytes()).hexdigest()
    lock.write_text(re.sub(r'sha256 = "\w+"', f'sha256 = "{digest}"', lock.read_text()))
    assert drift() == []
    lock.write_text(lock.read_text().replace("float by", "int by"))
    assert "kept::scale" in "".join(drift())
