"""Several serving processes on PostgreSQL."""

from tests.helpers import ENDLESS, QUICK, without_times
from tests.servers import Server, wait_for
from tests.sides import both_sides


def test_processes_share_a_replicas_jobs(tmp_path, postgres, server):
    settings = {"database_url": postgres.new_database(), "processes": 2, "workers": 1}
    with Server(tmp_path, **settings) as replica, both_sides(replica) as (one, other):
        endless = one.post("/search", ENDLESS, 202)
        wait_for(lambda: other.get(f"/search/{endless['id']}")["status"] == "running", "a running job")
        assert other.post(f"/search/{endless['id']}/cancel")["status"] == "cancelled"
        assert without_times(other.finish(one.post("/search", QUICK, 202))) == without_times(server.search(QUICK))
        assert other.get("/ready")["status"] == "ok"
    assert replica.process.returncode == 0
