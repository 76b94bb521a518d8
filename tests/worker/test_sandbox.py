"""The worker looks into a sandbox as root, so it follows no link there."""

from kuntur.worker.containers import never_started


def test_the_sign_that_a_container_started_is_not_sought_through_a_link(tmp_path):
    for folder in ("real/tmp", "linked"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "real/tmp/.container_started").touch()
    (tmp_path / "linked/tmp").symlink_to(tmp_path / "real/tmp")
    assert [never_started(str(tmp_path / name), 255 << 8) for name in ("real", "linked")] == [False, True]
