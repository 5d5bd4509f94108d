"""Stores that released versions wrote."""

import pytest

from tests.servers import Server
from tests.stores.checks import run_sql
from tests.stores.released import ARCHIVES, assert_whole, unpack


def stored_fits(folder, job):
    return set(run_sql(folder / "scorewell-data", "SELECT json FROM fits WHERE job_id = ?", job["id"]))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_it_opens_whole_predicts_and_resumes(tmp_path, archive):
    replies = unpack(archive, tmp_path)
    before = stored_fits(tmp_path, replies["half_done"])
    assert 0 < len(before) < replies["half_done"]["progress"]["total"]
    with Server(tmp_path, workers=1) as server:
        assert_whole(server, replies)
    # Each holds its own fit time, so none of these was fitted again.
    assert before < stored_fits(tmp_path, replies["half_done"])


def test_a_damaged_plan_does_not_stop_the_migration_of_the_others(tmp_path):
    replies = unpack(ARCHIVES[0], tmp_path)
    broken, sound = replies["cancelled"]["id"], replies["finished"]["matrix"]["job"]
    run_sql(tmp_path / "scorewell-data", "UPDATE plans SET json = x'7b00' WHERE job_id = ?", broken)
    with Server(tmp_path, workers=1) as server:
        assert "damaged" in server.get(f"/search/{broken}", 409)["detail"]
        assert server.get(f"/search/{sound['id']}")["result"]["best_score"] == sound["result"]["best_score"]
