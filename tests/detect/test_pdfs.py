import itertools

from tests.detect.desk import Desk
from tests.pdfs import pdf

AS_PDF = {"Content-Type": "application/pdf"}
BROKEN = "%PDF-1.4 cut short", AS_PDF
_seconds = itertools.count()


def remade(text):
    return lambda: (pdf(text, made=f"D:2024{next(_seconds):010}Z").decode(), AS_PDF)


async def test_a_pdf_changes_only_with_its_text():
    july, june = remade("Leave by July."), remade("Leave by June.")
    verdicts = await Desk().see(july, july, july, june, june)
    assert verdicts == ["first", "unchanged", "unchanged", "changed", "unchanged"]


async def test_without_text_or_on_request_its_bytes_are_compared():
    scan, other = remade("")(), remade("")()
    assert await Desk().see(scan, scan, other) == ["first", "unchanged", "changed"]
    verdicts = await Desk(compare="bytes").see(remade("Text")(), remade("Text")(), BROKEN)
    assert verdicts == ["first", "changed", "changed"]


async def test_one_that_needs_a_password_is_compared_by_its_bytes():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    one, other = ((remade("Text")()[0].replace("/Info", f"{lock}/Info"), AS_PDF) for _ in "12")
    assert await Desk().see(one, one, other) == ["first", "unchanged", "changed"]


async def test_blank_lines_before_its_start_do_not_hide_a_pdf():
    answers = [("\ufeff\r\n\n" + remade(text)()[0], AS_PDF) for text in ("July", "July", "June")]
    assert await Desk().see(*answers) == ["first", "unchanged", "changed"]


async def test_a_broken_one_fails_and_the_copy_stays():
    desk = Desk()
    assert await desk.see(BROKEN, remade("Text"), BROKEN) == ["failed", "first", "failed"]
    assert desk.held().copy.detail.startswith("the PDF is broken")
    assert await desk.score([0]) is None
    assert await desk.see(remade("Text")) == ["unchanged"]


async def test_copies_that_were_compared_by_bytes_make_no_event():
    """As those of the first release were, under another number of rules."""
    before, desk = Desk(2, compare="bytes"), Desk(2)
    await before.see(remade("Text"))
    await before.see(BROKEN, page=1)
    desk.copies, desk.versions = before.copies, before.versions
    assert await desk.see(remade("Text"), remade("New")) == ["unchanged", "changed"]
    assert await desk.see(BROKEN, (BROKEN[0] + "er", AS_PDF), page=1) == ["unchanged", "changed"]
