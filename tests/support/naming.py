"""Runs the rules on findings, for the tests of detectors and of their topic files."""

from ontology.detections import asset_id, track_key
from ontology.naming import name_assets
from ontology.rules import load_ontology
from ontology.vocabulary import RT
from twins import TWIN_ID, make_alignment, make_track


def plain_tracks(count):
    """Stand-ins, of which rules see no more than the gauge and the length."""
    track = make_track(make_alignment([(100, None, None)]), step=50)
    names = [track_key(i) for i in range(count)]
    return [track.model_copy(update={"id": asset_id(TWIN_ID, key), "name": key.title()}) for key in names]


def key_id(key):
    """The id that `named` gives a track or a finding, as found in `relations`."""
    return asset_id(TWIN_ID, key)


def named(findings, rules=(), tracks=None):
    """The assets and transients by their findings' keys. An asset's class is `asset.type.removeprefix(RT)`."""
    terms = load_ontology(rules).terms
    used = {name for finding in findings for name in (finding.shape, *finding.facts, *finding.links)}
    undefined = {name for name in used if not terms.value(RT + name, "rdfs:comment")}
    assert not undefined, f"not in the ontology: {undefined}"
    keys = [key for finding in findings for keys in finding.links.values() for key in keys]
    count = max((int(key.split()[1]) for key in keys if key.startswith("track ")), default=1)
    assets = name_assets(TWIN_ID, tracks or plain_tracks(count), findings, rules)
    assert not assets.contradictions, assets.contradictions[0]
    by_id = {asset.id: asset for asset in [*assets.named(), *assets.transients]}
    return {finding.key: by_id[key_id(finding.key)] for finding in findings if key_id(finding.key) in by_id}
