from tests.story import A, B, C, html


def feed(cli, after):
    return [
        (row["url"], row["kind"], row["reason"]) for row in cli("changes", "--after", after).rows
    ]


def test_announced_pages_leave_the_feed_and_are_added_again_when_they_return(story, cli):
    for url in (A, B, C):
        story.sees(url, html("text"))
    story.loses(B, "gone")
    cli("remove", A, B, "--announce")
    cli("remove", "--match", C)
    assert feed(cli, 4) == [(A, "gone", "removed")]

    story.sees(A, html("a visit that was under way"))
    assert feed(cli, 5) == []
    cli("add", A, B, C)
    assert feed(cli, 5) == [(A, "added", None)]
    assert cli("changes", "--after", 5).json["version"] == 2
