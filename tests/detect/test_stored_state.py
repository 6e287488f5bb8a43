"""Notes and fingerprints are read in the format that users already have stored."""

import json

from scheduler.content.noise.masks import Mask
from scheduler.detect.copy_state import MISSING, SOFT_ERROR, CopyNotes, Fingerprint, Unconfirmed
from scheduler.detect.host_notes import HostNotes

HITS = Mask("number", "\nHits ", "\n", 1)


def test_a_hosts_notes():
    stored = (
        r'{"etag":3,"last_modified":-3,"dates":6,"lastmod":-9,"tests":2,'
        r'"noise":[[2,"number","\nHits ","\n",1]],"content":{"0a1b2c3d":1},'
        r'"stand_ins":{"00ff":["7","8"]},"rewrites":1,"missing":[4,5]}'
    )
    host = HostNotes("a.example")
    host.load(stored)
    assert host.trust == {"etag": 3, "last_modified": -3, "dates": 6, "lastmod": -9}
    assert (host.noise(), host.content_votes, host.noise_tests) == ([HITS], {"0a1b2c3d": 1}, 2)
    assert (host.soft_errors, host.rewrites, host.missing) == ({"00ff": ["7", "8"]}, 1, [4, 5])
    assert json.loads(host.dump()) == json.loads(stored.replace(",1]]", ",1,1]]"))
    host.load(None)
    assert host.dump() == "{}"


def test_a_copys_notes():
    stored = (
        r'{"masks":[["number","\nHits ","\n",1]],"order":"lines","versions":["aa","bb"],'
        r'"proven":true,"reordered":true,"last":"aa","run":2,"still_since":9.5,'
        r'"doubt":["stand-in","00ff",7.0]}'
    )
    notes = CopyNotes.parse(stored)
    assert (notes.masks, notes.last_shown, notes.still_visits) == ((HITS,), "aa", 2)
    assert notes.unconfirmed == Unconfirmed(SOFT_ERROR, "00ff", 7.0)
    assert CopyNotes.parse(notes.dump()) == notes
    assert CopyNotes.parse('{"doubt":["missing","",1.0]}').unconfirmed.kind == MISSING


def test_a_fingerprint():
    stored = b"digest__previous\x01\0\0\0\x02\0\x03\0\x04\0\x05\x01\0\0\x01"
    fingerprint = Fingerprint(
        digest=b"digest__",
        previous_digest=b"previous",
        size=1,
        heading=2,
        changed_on=4,
        streak=5,
        steady=True,
        after_304=True,
    )
    assert Fingerprint.unpack(stored) == fingerprint
    assert fingerprint.pack().startswith(stored.replace(b"\x03", b"\0"))  # a hash no longer kept
