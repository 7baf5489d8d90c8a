"""Core metadata is read however invalid it is."""

from resolve_env.metadata.core import Metadata, parse_metadata


def test_the_first_value_of_a_repeated_field_counts():
    data = b"Name: a\nname: b\nVersion: 1\nVersion: 2\nRequires-Python: >=3\nRequires-Python: <3\n"
    assert parse_metadata(data) == Metadata("a", "1", requires_python=">=3")


def test_folded_lines_and_a_legacy_code_page_do_no_harm():
    data = b"Name: a\r\nAuthor: Ren\xe9\r\nRequires-Dist: b>=1,\r\n   <2\r\n\r\nVersion: 9\r\n"
    assert parse_metadata(data) == Metadata("a", "", requires=("b>=1, <2",))


def test_a_content_type_does_not_make_it_nested_messages():
    parts = (f"Content-Type: multipart/mixed; boundary=b{n}\n--b{n}\n" for n in range(3000))
    assert parse_metadata(f"Name: a\n{''.join(parts)}".encode()).name == "a"
