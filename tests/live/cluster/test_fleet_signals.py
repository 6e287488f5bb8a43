from scheduler.lab.mock import Mock
from scheduler.lab.worlds import gamma_world
from store.sources import summarise_sources
from tests.live.cluster.fleet import Fleet
from tests.site import until

PATIENCE = 90


async def test_each_worker_reads_its_own_hosts_sitemaps_and_hands_on_what_it_learnt(postgres_url):
    async with Mock(gamma_world(80, 0.1, 0.0, hosts=2, seed=1)) as mock:
        with Fleet(postgres_url, mock.urls, "--budget 40/s --host-delay 0") as fleet:

            def trusted():
                return [s for s in summarise_sources(fleet.db) if min(s.recall, s.precision) > 0.7]

            first, second = fleet.start(2)
            await until(lambda: fleet.settled(first, second), PATIENCE)
            await until(lambda: len(trusted()) == 2, PATIENCE)
            await fleet.stop(first)
            await until(lambda: fleet.settled(second), PATIENCE)
            read_at = max(source.read_at for source in summarise_sources(fleet.db))
            await until(lambda: min(s.read_at for s in summarise_sources(fleet.db)) > read_at)
            assert len(trusted()) == 2
            await fleet.stop()
