"""Every version, without a server: the WAL in fixtures/ gives the output recorded with it."""

import gzip

import pytest

from lib import ROOT, VERSIONS


def unpacked(fixture, name):
    return gzip.decompress((ROOT / "fixtures" / fixture / f"{name}.gz").read_bytes())


@pytest.fixture
def decode(new_walcap, tmp_path):
    def run(fixture, *arguments, wal_dir=None, expect=0):
        catalog = tmp_path / "catalog"
        catalog.write_bytes(unpacked(fixture, "catalog"))
        flags = ("--catalog", catalog, "--wal-dir", wal_dir or ROOT / "fixtures" / fixture)
        return new_walcap().call("decode", *flags, *arguments, expect=expect)

    return run


@pytest.mark.parametrize("output_format", ["json", "test_decoding"])
@pytest.mark.parametrize("fixture", VERSIONS)
def test_recorded_wal(decode, fixture, output_format):
    expected = unpacked(fixture, f"expected.{output_format}").decode()
    assert decode(fixture, "--format", output_format).text == expected


@pytest.mark.parametrize("fixture", VERSIONS)
def test_a_catalog_file_serves_the_formats_that_show_defaults(decode, fixture):
    inserts = unpacked(fixture, "expected.test_decoding").count(b": INSERT:")
    run = decode(fixture, "--format", "wal2json", "-o", "include-default")
    assert run.text.count('{"action":"I"') == inserts
    run = decode(fixture, "--format", "debezium", "-o", "decimal.handling.mode=string")
    assert run.text.count('"op":"c"') >= inserts
    assert "a column goes without a default" not in run.log


@pytest.mark.parametrize(("magic", "name"), [(0xD07E, "D07E"), (0xD1FF, "D1FF")])
def test_unknown_page_magic_is_refused_by_name(decode, tmp_path, magic, name):
    (segment,) = (ROOT / "fixtures/18").glob("0*.gz")
    content = bytearray(unpacked("18", segment.stem))
    for page in range(0, len(content), 8192):
        content[page : page + 2] = magic.to_bytes(2, "little")
    (tmp_path / segment.stem).write_bytes(content)
    refused = decode("18", wal_dir=tmp_path, expect=1)
    assert name in refused.log.upper()
    assert refused.text == ""


def test_wal_of_another_version_than_the_catalog_is_refused(decode):
    refused = decode("15", wal_dir=ROOT / "fixtures/16", expect=1)
    assert refused.text == ""
    assert refused.log
