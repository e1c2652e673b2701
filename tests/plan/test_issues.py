from compositor.plan.issues import Issue, add_issue


def test_add_issue_extends_last_issue_only_when_contiguous_on_same_screen():
    issues = []
    for screen, start, end in [(1, 0, 0.04), (2, 0, 0.04), (1, 0.04, 0.08), (1, 0.12, 0.16)]:
        add_issue(issues, Issue(screen, start, end, "a"))
    assert issues == [Issue(1, 0, 0.08, "a"), Issue(2, 0, 0.04, "a"), Issue(1, 0.12, 0.16, "a")]
