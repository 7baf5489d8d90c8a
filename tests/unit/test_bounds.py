import pytest
from packaging.version import Version

from resolve_env.model.bounds import Bounds

AROUND_TWO = "1.9 1.9.post1 2.0.0.dev3 2.0.0a0+git1 2.0.0rc1 2.0 2.0+cu121 2.0.post1 2.0.1 2.1rc1"


def members(*texts):
    return [text for text in AROUND_TWO.split() if Version(text) in Bounds.parse(*texts)]


def test_a_release_stands_with_its_prereleases_posts_and_local_builds():
    assert members("==2") == AROUND_TWO.split()[2:8]
    assert members("<2") == ["1.9", "1.9.post1"]
    assert members(">2") == ["2.0.1", "2.1rc1"]


@pytest.mark.parametrize("bound", ["2", "2.0.0rc1", "2.0.post1", "1.9"])
@pytest.mark.parametrize(("one", "other"), [("<", ">="), ("<=", ">"), ("==", "!=")])
def test_opposite_bounds_leave_no_gap_and_no_overlap(one, other, bound):
    assert sorted(members(one + bound) + members(other + bound)) == sorted(AROUND_TWO.split())


def test_a_post_release_in_a_bound_splits_its_release():
    assert members(">=2,<2.0.post1") == AROUND_TWO.split()[2:7]


def test_compatible_wildcard_and_union():
    assert members("~=2.0.0") == members("==2.0.*") == AROUND_TWO.split()[2:9]
    assert members("<2", ">2") == members("!=2")


@pytest.mark.parametrize("text", [">=2,<2", ">3,<1", "", "2.0", "===2", ">=2+cu121"])
def test_an_empty_or_unreadable_range_is_refused(text):
    with pytest.raises(ValueError, match=r"range|==="):
        Bounds.parse(text)
